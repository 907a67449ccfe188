#pragma once

// What Pointwise and PointwiseGradient make of a thread's packs, which share their columns.

#include "formulas.cuh"
#include "mask.cuh"

namespace lamina::cuda {

/// What dropout multiplies by. Masks are recomputed, never stored.
class Mask {
 public:
  __device__ __forceinline__ explicit Mask(const DropoutRule& rule)
      : rule_(rule), step_(rule.step ? *rule.step : 0) {}

  template <int N>
  __device__ __forceinline__ void apply(Pack<N>& x, Index row, int col) const {
    unrolled<N / 4>([&](int group) {
      const Pack<4> factors = rule_.step ? dropout_factors(rule_, step_, row, col / 4 + group)
                                         : make_pack<4>([&](int) { return rule_.scale; });
      unrolled<4>([&](int i) { x[4 * group + i] *= factors[i]; });
    });
  }

 private:
  DropoutRule rule_;
  Index step_;
};

template <class T, int N = widest_pack<T>>
class Forward {
 public:
  __device__ __forceinline__ Forward(const Pointwise& op, int col)
      : op_(op), col_(col), mask_(op.dropout), bias_(load_or<N>(op.bias, col, 0)) {}

  /// Writes a row's pack of y.
  __device__ __forceinline__ void operator()(Index row, Pack<N> x) const {
    const Pack<N> skip = op_.skip ? Row<T, N>(op_.skip, row)[col_] : Pack<N>{};
    with_formula<float>(op_.activation, [&](auto formula) {
      unrolled<N>([&](int i) { x[i] = formula.value(x[i] + bias_[i]); });
    });
    mask_.apply(x, row, col_);
    Row<T, N>(op_.y, row).set(col_, make_pack<N>([&](int i) { return x[i] + skip[i]; }));
  }

  /// The same for a pack of x that has yet to be written.
  __device__ __forceinline__ void take_over(Index row, const Pack<N>& x) const {
    if (op_.x.data != op_.y.data) Row<T, N>(op_.x, row).set(col_, x);
    (*this)(row, x);
  }

 private:
  const Pointwise& op_;
  int col_;
  Mask mask_;
  Pack<N> bias_;
};

template <class T, int N = widest_pack<T>>
class Backward {
 public:
  __device__ __forceinline__ Backward(const PointwiseGradient& op, int col)
      : op_(op), col_(col), mask_(op.dropout), bias_(load_or<N>(op.bias, col, 0)) {}

  /// Writes a row's pack of dx, and returns it.
  __device__ __forceinline__ Pack<N> operator()(Index row, Pack<N> delta) const {
    const Pack<N> x = op_.x ? Row<T, N>(op_.x, row)[col_] : Pack<N>{};
    mask_.apply(delta, row, col_);
    with_formula<float>(op_.activation, [&](auto formula) {
      unrolled<N>([&](int i) { delta[i] *= formula.slope(x[i] + bias_[i]); });
    });
    if (op_.dx) Row<T, N>(op_.dx, row).set(col_, delta);
    return delta;
  }

 private:
  const PointwiseGradient& op_;
  int col_;
  Mask mask_;
  Pack<N> bias_;
};

}  // namespace lamina::cuda
