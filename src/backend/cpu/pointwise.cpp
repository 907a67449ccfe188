// Bias, activation, dropout and residual in one pass, and the same backwards.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/pointwise.cpp"
#include <hwy/foreach_target.h>

#include <optional>

#include "backend/cpu/pack-inl.h"
#include "backend/cpu/philox-inl.h"
#include "backend/cpu/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

/// What dropout multiplies by, one row at a time.
class Mask {
 public:
  HWY_INLINE Mask(const DropoutRule& rule, Index cols, float* scratch)
      : cols_(cols), factors_(rule.step ? scratch : nullptr) {
    if (rule.step != nullptr) philox_.emplace(rule, *rule.step);
  }

  /// Null where every factor is the rule's scale. Rows must be asked for in order.
  HWY_INLINE const float* of(Index row) {
    if (factors_ == nullptr) return nullptr;
    if (cols_ > most_narrow_cols) {
      draw_row(row);
      return factors_;
    }
    if (row >= drawn_.end) draw_narrow_rows(row);
    return narrow_[row - drawn_.begin];
  }

 private:
  // Most of a draw along so short a row would be wasted.
  static constexpr Index most_narrow_cols = Philox::span / 2;

  HWY_NOINLINE HWY_FLATTEN void draw_row(Index row) const {
    const Index cols = cols_;
    float* factors = factors_;
    for (Index first = 0; first < cols; first += Philox::span) {
      philox_->along_row(row, first,
                         [&](Index col, Floats factor) { store(factors + col, factor); });
    }
  }

  HWY_NOINLINE HWY_FLATTEN void draw_narrow_rows(Index first_row) {
    drawn_ = {first_row, first_row + lanes};
    for (Index col = 0; col < round_up(cols_, lanes); col += 4) {
      Floats columns[4] = {0.0f, 0.0f, 0.0f, 0.0f};
      if (col < cols_) philox_->down_columns(first_row, col, columns);
      transpose_squares(columns);
      float quads[4][lanes];
      for (int i = 0; i < 4; ++i) store(quads[i], columns[i]);
      for (Index row = 0; row < lanes; ++row)
        std::memcpy(&narrow_[row][col], &quads[row % 4][row / 4 * 4], 4 * sizeof(float));
    }
  }

  std::optional<Philox> philox_;
  Index cols_;
  float* factors_;
  Range drawn_;
  float narrow_[lanes][most_narrow_cols];
};

template <class Formula>
HWY_NOINLINE HWY_FLATTEN void forward_with(Formula formula, const Pointwise op,
                                           const Worker& worker) {
  Mask mask(op.dropout, op.x.cols, worker.scratch());
  const Range rows = worker.share(op.x.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float* factors = mask.of(row);
    const Row x(op.x, row);
    const Row y(op.y, row);
    const Row skip(op.skip, row);
    for_vectors(op.x.cols, [&](auto col) {
      const Floats value = formula.value(x[col] + load_or(op.bias, col, 0)) *
                           load_or(factors, col, op.dropout.scale);
      y.set(col, skip ? value + skip[col] : value);
    });
  }
}

template <class Formula>
HWY_NOINLINE HWY_FLATTEN void backward_with(Formula formula, const PointwiseGradient op,
                                            const Worker& worker) {
  BiasGradient bias_gradient(worker, op.dy.cols, op.bias_gradient);
  Mask mask(op.dropout, op.dy.cols, bias_gradient.spare());
  const Range rows = worker.share(op.dy.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float* factors = mask.of(row);
    const Row dy(op.dy, row);
    const Row dx(op.dx, row);
    const Row x(op.x, row);
    for_vectors(op.dy.cols, [&](auto col) {
      Floats delta = dy[col] * load_or(factors, col, op.dropout.scale);
      if (x) delta = delta * formula.slope(x[col] + load_or(op.bias, col, 0));
      if (dx) dx.set(col, delta);
      bias_gradient.add(col, delta);
    });
    bias_gradient.end_row();
  }
  bias_gradient.finish();
}

void forward(const Pointwise& op, const Worker& worker) {
  with_formula<Floats>(op.activation, [&](auto formula) { forward_with(formula, op, worker); });
}

void backward(const PointwiseGradient& op, const Worker& worker) {
  with_formula<Floats>(op.activation, [&](auto formula) { backward_with(formula, op, worker); });
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

LAMINA_DISPATCH(Pointwise, forward)
LAMINA_DISPATCH(PointwiseGradient, backward)

}  // namespace lamina::cpu
#endif
