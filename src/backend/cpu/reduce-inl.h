// Sums across the workers of a team. Highway includes this once per instruction set.

#if defined(LAMINA_REDUCE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LAMINA_REDUCE_INL
#undef LAMINA_REDUCE_INL
#else
#define LAMINA_REDUCE_INL
#endif

#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {

/// Reduces the columns of a matrix whose rows are shared among the workers, in a fixed order.
/// `Part` is a Sums or a Moments of Floats. It uses the start of the scratch memory.
template <class Part>
class ColumnReduction {
 public:
  HWY_INLINE ColumnReduction(const Worker& worker, Index cols)
      : worker_(worker), vectors_(ceil_div(cols, lanes)), totals_(totals_of(worker.index())) {
    for (Index i = 0; i < 2 * vectors_; ++i) new (totals_ + i) Part{};
  }

  /// The scratch memory that is left.
  [[nodiscard]] HWY_INLINE float* spare() const {
    return reinterpret_cast<float*>(totals_ + 2 * vectors_);
  }

  HWY_INLINE void add(Index col, const Part& part) {
    totals_[vectors_ + static_cast<std::size_t>(col) / lanes].merge(part);
  }

  /// Rows are summed in groups, so that rounding errors do not grow with the batch.
  HWY_INLINE void end_row() {
    if (++rows_ % 128 == 0) fold();
  }

  /// Meets the other workers, then calls `use(col, total)` for this one's share of the columns.
  template <class Use>
  HWY_INLINE void finish(Use use) {
    fold();
    worker_.meet();
    const Range share = part_of(vectors_, worker_.index(), worker_.count());
    for (Index i = share.begin; i < share.end; ++i) {
      Part total = totals_of(0)[i];
      for (int other = 1; other < worker_.count(); ++other) total.merge(totals_of(other)[i]);
      use(i * lanes, total);
    }
  }

 private:
  [[nodiscard]] HWY_INLINE Part* totals_of(int worker) const {
    return reinterpret_cast<Part*>(worker_.scratch_of(worker));
  }

  HWY_INLINE void fold() {
    for (Index i = 0; i < vectors_; ++i) {
      totals_[i].merge(totals_[vectors_ + i]);
      totals_[vectors_ + i] = Part{};
    }
  }

  const Worker& worker_;
  Index vectors_;
  Part* totals_;  // Followed by as many for the current group of rows.
  Index rows_ = 0;
};

/// The sum of a gradient's rows, which is a bias's gradient. With no destination it does nothing.
class BiasGradient {
 public:
  HWY_INLINE BiasGradient(const Worker& worker, Index cols, float* destination)
      : sums_(worker, destination != nullptr ? cols : 0), cols_(cols), destination_(destination) {}

  [[nodiscard]] HWY_INLINE float* spare() const { return sums_.spare(); }
  HWY_INLINE void add(Index col, Floats x) {
    if (destination_ != nullptr) sums_.add(col, {{x}});
  }
  HWY_INLINE void end_row() { sums_.end_row(); }
  HWY_INLINE void finish() {
    if (destination_ == nullptr) return;
    sums_.finish([&](Index col, const Sums<Floats, 1>& total) {
      store(destination_ + col, within(cols_, col, total.part[0]));
    });
  }

 private:
  ColumnReduction<Sums<Floats, 1>> sums_;
  Index cols_;
  float* destination_;
};

/// Sums one number from each worker in a fixed order. Only the first worker gets the total.
inline double sum_over(const Worker& worker, double own) {
  std::memcpy(worker.scratch(), &own, sizeof own);
  worker.meet();
  double total = 0;
  for (int other = 0; other < worker.count() && worker.index() == 0; ++other) {
    std::memcpy(&own, worker.scratch_of(other), sizeof own);
    total += own;
  }
  return total;
}

}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
