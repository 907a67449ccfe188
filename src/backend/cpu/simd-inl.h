// What every CPU kernel is written with: a vector of floats that reads like a float, the shared
// formulas on it, and access to views. Highway includes this once per instruction set.

#if defined(LAMINA_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LAMINA_SIMD_INL
#undef LAMINA_SIMD_INL
#else
#define LAMINA_SIMD_INL
#endif

#include <hwy/highway.h>

// Must follow highway.h.
#include <hwy/contrib/math/math-inl.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/cpu/kernels.h"

#define LAMINA_FORMULA HWY_INLINE

/// Defines cpu::run for an op, as the best compiled version of a kernel.
#define LAMINA_DISPATCH(OpType, kernel) \
  HWY_EXPORT(kernel);                   \
  void run(const OpType& op, const Worker& worker) { HWY_DYNAMIC_DISPATCH(kernel)(op, worker); }

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
inline constexpr FloatTag tag;
inline constexpr Index lanes = hn::MaxLanes(tag);
static_assert(lanes >= 4 && vector_padding % lanes == 0);

using Lanes = hn::Mask<FloatTag>;

struct Floats {
  hn::Vec<FloatTag> raw;

  // NOLINTBEGIN(google-explicit-constructor): formulas mix vectors and constants freely.
  Floats() = default;
  HWY_INLINE Floats(float value) : raw(hn::Set(tag, value)) {}
  HWY_INLINE Floats(hn::Vec<FloatTag> vector) : raw(vector) {}
  // NOLINTEND(google-explicit-constructor)
};

HWY_INLINE Floats operator+(Floats a, Floats b) { return hn::Add(a.raw, b.raw); }
HWY_INLINE Floats operator-(Floats a, Floats b) { return hn::Sub(a.raw, b.raw); }
HWY_INLINE Floats operator*(Floats a, Floats b) { return hn::Mul(a.raw, b.raw); }
HWY_INLINE Floats operator/(Floats a, Floats b) { return hn::Div(a.raw, b.raw); }
HWY_INLINE Floats operator-(Floats a) { return hn::Neg(a.raw); }
HWY_INLINE Lanes operator<(Floats a, Floats b) { return hn::Lt(a.raw, b.raw); }
HWY_INLINE Lanes operator<=(Floats a, Floats b) { return hn::Le(a.raw, b.raw); }
HWY_INLINE Lanes operator>(Floats a, Floats b) { return hn::Gt(a.raw, b.raw); }
HWY_INLINE Lanes operator>=(Floats a, Floats b) { return hn::Ge(a.raw, b.raw); }
HWY_INLINE Lanes operator==(Floats a, Floats b) { return hn::Eq(a.raw, b.raw); }

HWY_INLINE Floats select(Lanes where, Floats a, Floats b) {
  return hn::IfThenElse(where, a.raw, b.raw);
}
HWY_INLINE Floats abs(Floats x) { return hn::Abs(x.raw); }
HWY_INLINE Floats sqrt(Floats x) { return hn::Sqrt(x.raw); }
HWY_INLINE Floats max(Floats a, Floats b) { return hn::Max(a.raw, b.raw); }
HWY_INLINE Floats min(Floats a, Floats b) { return hn::Min(a.raw, b.raw); }

// Highway's functions may turn a NaN into a number.
HWY_INLINE Floats unless_nan(Floats x, Floats result) {
  return select(hn::IsNaN(x.raw), x, result);
}
HWY_INLINE Floats exp(Floats x) { return unless_nan(x, hn::Exp(tag, x.raw)); }
HWY_INLINE Floats expm1(Floats x) { return unless_nan(x, hn::Expm1(tag, max(x, -30.0f).raw)); }
HWY_INLINE Floats log1p(Floats x) { return unless_nan(x, hn::Log1p(tag, x.raw)); }
HWY_INLINE Floats tanh(Floats x) { return unless_nan(x, hn::Tanh(tag, x.raw)); }
HWY_INLINE Floats sin(Floats x) { return unless_nan(x * 0.0f, hn::Sin(tag, x.raw)); }
HWY_INLINE Floats cos(Floats x) { return unless_nan(x * 0.0f, hn::Cos(tag, x.raw)); }

HWY_INLINE float sum_of(Floats x) { return hn::GetLane(hn::SumOfLanes(tag, x.raw)); }
HWY_INLINE float max_of(Floats x) { return hn::GetLane(hn::MaxOfLanes(tag, x.raw)); }
HWY_INLINE float min_of(Floats x) { return hn::GetLane(hn::MinOfLanes(tag, x.raw)); }

/// The column of each lane.
HWY_INLINE Floats columns_from(Index col) {
  return Floats(hn::Iota(tag, 0)) + static_cast<float>(col);
}

/// x in the lanes that lie before column `cols`, and `padding` in the rest.
HWY_INLINE Floats within(Index cols, Index col, Floats x, Floats padding = 0.0f) {
  return col + lanes <= cols ? x : select(hn::FirstN(tag, cols - col), x, padding);
}

// In the order in which they build on each other.
// clang-format off
#include "formulas/activations.inc"
#include "formulas/losses.inc"
#include "formulas/statistics.inc"
#include "formulas/update.inc"
// clang-format on

HWY_INLINE Floats load(const float* values) { return hn::LoadU(tag, values); }
HWY_INLINE void store(float* values, Floats x) { hn::StoreU(x.raw, tag, values); }

/// From a vector that may be absent.
HWY_INLINE Floats load_or(const float* vector, Index col, float otherwise) {
  return vector != nullptr ? load(vector + col) : Floats(otherwise);
}

/// One row of a view. Its last vector goes through a copy where the row has no padding.
class Row {
 public:
  HWY_INLINE Row(const View& view, Index row)
      : Row(view ? static_cast<float*>(view.data) + row * view.stride : nullptr, view.reach) {}
  HWY_INLINE Row(const float* data, Index reach) : data_(const_cast<float*>(data)), reach_(reach) {}

  HWY_INLINE explicit operator bool() const { return data_ != nullptr; }
  [[nodiscard]] HWY_INLINE float first() const { return *data_; }

  HWY_INLINE Floats operator[](Index col) const {
    if (HWY_LIKELY(col + lanes <= reach_)) return load(data_ + col);
    float tail[lanes] = {};
    copy_tail(data_ + col, tail, reach_ - col);
    return load(tail);
  }

  HWY_INLINE void set(Index col, Floats x) const {
    if (HWY_LIKELY(col + lanes <= reach_)) return store(data_ + col, x);
    float tail[lanes];
    store(tail, x);
    copy_tail(tail, data_ + col, reach_ - col);
  }

 private:
  // By powers of two, because a call to memcpy would cost the caller all its vector registers.
  HWY_INLINE static void copy_tail(const float* from, float* to, Index count) {
#pragma GCC unroll 4
    for (Index run = lanes / 2; run > 0; run /= 2) {
      const Index done = count & -(2 * run);
      if ((count & run) != 0) std::memcpy(to + done, from + done, run * sizeof(float));
    }
  }

  float* data_;
  Index reach_;
};

}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
