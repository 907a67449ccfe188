#pragma once

// Sums within a warp, in a fixed order. All its lanes must make each call.

#include "reduce.cuh"
#include "resident/home.cuh"

namespace lamina::cuda::resident {

/// Sums over the lanes whose numbers are equal modulo `modulus`.
template <class T>
__device__ __forceinline__ T sum_over_lanes(T value, int modulus = 1) {
#pragma unroll
  for (int distance = modulus; distance < warp_lanes; distance *= 2) {
    value += __shfl_xor_sync(whole_warp, value, distance);
  }
  return value;
}

/// Of two lanes `distance` apart, the lower gets the sums of both their first halves and the upper
/// those of their second halves. That takes half the shuffles of giving both lanes all the sums.
template <int N>
__device__ __forceinline__ Pack<N / 2> fold(const Pack<N>& values, int distance) {
  const bool upper = (lane() & distance) != 0;
  return make_pack<N / 2>([&](int i) {
    const float kept = upper ? values[i + N / 2] : values[i];
    const float given = upper ? values[i] : values[i + N / 2];
    return kept + __shfl_xor_sync(whole_warp, given, distance);
  });
}

/// Sums `values` over each four lanes, of which lane i gets the i-th quarter.
template <int N>
__device__ __forceinline__ Pack<N / 4> fold_quarters(const Pack<N>& values) {
  return fold(fold(values, 2), 1);
}

}  // namespace lamina::cuda::resident
