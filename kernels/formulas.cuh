#pragma once

// The shared formulas, on one float in one thread.

#include <cuda_runtime.h>

#include "plan/ops.h"

#define LAMINA_FORMULA __device__ __forceinline__

namespace lamina::cuda {

LAMINA_FORMULA float select(bool condition, float a, float b) { return condition ? a : b; }
LAMINA_FORMULA float abs(float x) { return fabsf(x); }
LAMINA_FORMULA float sqrt(float x) { return sqrtf(x); }
LAMINA_FORMULA float exp(float x) { return expf(x); }
LAMINA_FORMULA float expm1(float x) { return expm1f(x); }
LAMINA_FORMULA float log1p(float x) { return log1pf(x); }
LAMINA_FORMULA float tanh(float x) { return tanhf(x); }

// sinf has a slow path that needs local memory. Taking whole turns off first, with 2π in two parts,
// is as accurate up to a million.
LAMINA_FORMULA float half_turns(float x) {
  const float turns = rintf(x * 0.15915494f);
  return fmaf(turns, 1.7484555e-7f, fmaf(turns, -6.2831855f, x)) * 0.31830987f;
}
LAMINA_FORMULA float sin(float x) { return sinpif(half_turns(x)); }
LAMINA_FORMULA float cos(float x) { return cospif(half_turns(x)); }

// In the order in which they build on each other.
// clang-format off
#include "formulas/activations.inc"
#include "formulas/losses.inc"
#include "formulas/statistics.inc"
#include "formulas/update.inc"
// clang-format on

}  // namespace lamina::cuda
