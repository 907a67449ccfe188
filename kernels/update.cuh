#pragma once

// The optimizer's work on one pack of the flat parameter buffer.

#include "reduce.cuh"

namespace lamina::cuda {

/// In double, where the square of no float overflows.
template <int N>
__device__ __forceinline__ void add_squares(double& squares, const Pack<N>& gradients) {
  unrolled<N>([&](int i) { squares += double{gradients[i]} * gradients[i]; });
}

/// T is the type of the rounded copy.
template <class T, int N>
__device__ __forceinline__ void update_pack(const Update& op, const StepFactors& factors, Index at,
                                            const Pack<N>& gradients) {
  Pack<N> weights = load<N>(op.parameters + at);
  Pack<N> first = load_or<N>(op.first, at, 0);
  Pack<N> second = load_or<N>(op.second, at, 0);
  unrolled<N>([&](int i) {
    apply_update(op.rule, factors, gradients[i], weights[i], first[i], second[i]);
  });
  store(op.parameters + at, weights);
  if (op.first) store(op.first + at, first);
  if (op.second) store(op.second + at, second);
  if (op.rounded) store(static_cast<T*>(op.rounded.data) + at, weights);
}

}  // namespace lamina::cuda
