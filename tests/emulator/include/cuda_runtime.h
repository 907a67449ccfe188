#pragma once

// Takes the place of the toolkit's header of this name, so that a host compiler can compile the
// kernels as they are. A kernel that needs another intrinsic gets its host version here.

#include <cuda_runtime_api.h>
#include <vector_functions.h>

#include <cmath>
#include <cstdint>
#include <numbers>
#include <tuple>

#include "emulator/device.h"
#include "emulator/ptx.h"

#undef __forceinline__
#undef __launch_bounds__
#undef __shared__
#undef __grid_constant__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ thread_local  // See shared_memory.h.

namespace lamina::emulator {

/// Shows the emulator where the shared memory of the kernels in this binary is.
inline __shared__ char shared_landmark;

}  // namespace lamina::emulator

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  const std::tuple<Parameters...> parameters(arguments...);
  return lamina::emulator::launch(
      *config, {reinterpret_cast<const void*>(kernel), typeid(*kernel),
                [&] { std::apply(kernel, parameters); }, &lamina::emulator::shared_landmark});
}

template <class... Parameters>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, void (*)(Parameters...)) {
  *attributes = {};
  attributes->ptxVersion = 90;
  return cudaSuccess;
}

template <class... Parameters>
cudaError_t cudaFuncSetAttribute(void (*)(Parameters...), cudaFuncAttribute, int) {
  return cudaSuccess;
}

// In the kernels' namespace, where they hide any that the C library declares.
namespace lamina::cuda {

using emulator::dynamic_shared;
using std::isnan;

inline float sinpif(float x) { return static_cast<float>(std::sin(std::numbers::pi * x)); }
inline float cospif(float x) { return static_cast<float>(std::cos(std::numbers::pi * x)); }

inline void __syncthreads(emulator::Site site = {}) { emulator::wait_for_block(site); }

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance, emulator::Site site = {}) {
  const emulator::Exchange exchange = emulator::exchange_in_warp(mask, value, site);
  return exchange.from<T>(exchange.own_lane ^ distance);
}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, emulator::Site site = {}) {
  return emulator::exchange_in_warp(mask, value, site)
      .template from<T>(lane % emulator::warp_lanes);
}

inline void __syncwarp(unsigned mask = UINT32_MAX, emulator::Site site = {}) {
  emulator::exchange_in_warp(mask, 0, site);
}

/// A launch returns when its kernel has finished, so there is never another to wait for or let
/// start.
inline void cudaGridDependencySynchronize() { emulator::count_dependency_wait(); }
inline void cudaTriggerProgrammaticLaunchCompletion() {}

/// Every write is seen at once.
inline void __threadfence() {}

inline unsigned atomicInc(unsigned* counter, unsigned limit) {
  const unsigned before = *counter;
  *counter = before >= limit ? 0 : before + 1;
  emulator::let_other_blocks_overtake();
  return before;
}

}  // namespace lamina::cuda
