#pragma once

#include <cuda_runtime.h>
#include <curand_philox4x32_x.h>

#include "pack.cuh"

namespace lamina::cuda {

/// What dropout multiplies the columns from 4 * `group` of a row by, in a step.
__device__ __forceinline__ Pack<4> dropout_factors(const DropoutRule& rule, Index step, Index row,
                                                   int group) {
  const uint4 words =
      curand_Philox4x32_10(make_uint4(group, rule.first_row + row, mask_stream(rule, step), step),
                           make_uint2(rule.seed, rule.seed >> 32));
  const auto factor = [&](unsigned word) { return word < rule.threshold ? 0 : rule.scale; };
  return {{factor(words.x), factor(words.y), factor(words.z), factor(words.w)}};
}

}  // namespace lamina::cuda
