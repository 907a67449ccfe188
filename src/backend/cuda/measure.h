#pragma once

// What benchmarks need of a GPU. Call these with the stream's device current.

#include <functional>

#include "backend/cuda/runtime.h"
#include "backend/executor.h"

namespace lamina::cuda {

double time_with_events(cudaStream_t stream, const std::function<void()>& queue);

void fill_uniform(cudaStream_t stream, float* values, Index count);

/// The bandwidth of a device-to-device copy, and cuBLAS's rate on a large product.
Ceilings measure_ceilings(Executor& executor, cudaStream_t stream, Precision precision);

}  // namespace lamina::cuda
