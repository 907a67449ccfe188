// Bias, activation, dropout and residual in one pass, and the same backwards.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/pointwise.cpp"
#include <hwy/foreach_target.h>

#include <optional>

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

  /// Null where every factor is the rule's scale.
  HWY_INLINE const float* of(Index row) const {
    if (factors_ != nullptr) draw(row);
    return factors_;
  }

 private:
  HWY_NOINLINE HWY_FLATTEN void draw(Index row) const {
    const Index cols = cols_;
    float* factors = factors_;
    for (Index first = 0; first < cols; first += Philox::span) {
      philox_->along_row(row, first,
                         [&](Index col, Floats factor) { store(factors + col, factor); });
    }
  }

  std::optional<Philox> philox_;
  Index cols_;
  float* factors_;
};

template <class Formula>
HWY_NOINLINE HWY_FLATTEN void forward_with(Formula formula, const Pointwise op,
                                           const Worker& worker) {
  const Mask mask(op.dropout, op.x.cols, worker.scratch());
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
  const Mask mask(op.dropout, op.dy.cols, bias_gradient.spare());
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
