#pragma once

#include "lamina/matrix.h"

// Marks a function that both host and device code call.
#ifdef __CUDACC__
#define LAMINA_ANYWHERE __host__ __device__ __forceinline__
#else
#define LAMINA_ANYWHERE inline
#endif

namespace lamina {

LAMINA_ANYWHERE constexpr Index ceil_div(Index value, Index divisor) {
  return (value + divisor - 1) / divisor;
}

LAMINA_ANYWHERE constexpr Index round_up(Index value, Index multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace lamina
