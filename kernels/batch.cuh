#pragma once

// Between the data's units and the network's, for one pack.

#include "formulas.cuh"
#include "pack.cuh"

namespace lamina::cuda {

template <int N>
__device__ __forceinline__ Pack<N> scaled(const Pack<N>& x, const Pack<N>& offset,
                                          const Pack<N>& factor) {
  return make_pack<N>([&](int i) { return (x[i] - offset[i]) * factor[i]; });
}

template <int N>
__device__ __forceinline__ Pack<N> emitted(const Pack<N>& outputs, const Pack<N>& factor,
                                           const Pack<N>& offset, bool sigmoid) {
  return make_pack<N>([&](int i) {
    const float y = outputs[i] * factor[i] + offset[i];
    return sigmoid ? SigmoidFormula<float>().value(y) : y;
  });
}

}  // namespace lamina::cuda
