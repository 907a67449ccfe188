#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "lamina/error.h"

namespace lamina::cuda {

/// Throws if a runtime call failed. `action` completes "could not ...".
inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the caller's next launch check would see it again.
  throw Error(status == cudaErrorMemoryAllocation ? ErrorKind::out_of_memory : ErrorKind::device,
              std::string("CUDA could not ") + action + ": " + cudaGetErrorString(status));
}

}  // namespace lamina::cuda
