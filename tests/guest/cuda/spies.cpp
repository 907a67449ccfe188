#include "guest/cuda/spies.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

lamina::testing::Spies& lamina::testing::spies() {
  static constinit Spies all;
  return all;
}

using lamina::testing::spies;

// The runtime's own function of that name.
#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

namespace {

cudaError_t counted(cudaError_t status, std::atomic<lamina::Index>& count, int change = 1) {
  if (status == cudaSuccess) count += change;
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

LAMINA_API cudaError_t cudaMalloc(void** block, size_t bytes) {
  if (spies().memory.fails_now()) return cudaErrorMemoryAllocation;
  return counted(REAL(cudaMalloc)(block, bytes), spies().memory.live);
}

LAMINA_API cudaError_t cudaMallocHost(void** block, size_t bytes) {
  if (spies().memory.fails_now()) return cudaErrorMemoryAllocation;
  return counted(REAL(cudaMallocHost)(block, bytes), spies().memory.live);
}

LAMINA_API cudaError_t cudaFree(void* block) {
  return counted(REAL(cudaFree)(block), spies().memory.live, block != nullptr ? -1 : 0);
}

LAMINA_API cudaError_t cudaFreeHost(void* block) {
  return counted(REAL(cudaFreeHost)(block), spies().memory.live, -1);
}

LAMINA_API cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return counted(REAL(cudaStreamCreateWithFlags)(stream, flags), spies().handles);
}

LAMINA_API cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return counted(REAL(cudaStreamDestroy)(stream), spies().handles, -1);
}

LAMINA_API cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return counted(REAL(cudaEventCreateWithFlags)(event, flags), spies().handles);
}

LAMINA_API cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return counted(REAL(cudaEventDestroy)(event), spies().handles, -1);
}

LAMINA_API cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph,
                                                     unsigned long long flags) {
  return counted(REAL(cudaGraphInstantiateWithFlags)(instance, graph, flags), spies().handles);
}

LAMINA_API cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  return counted(REAL(cudaGraphExecDestroy)(instance), spies().handles, -1);
}

LAMINA_API cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return counted(REAL(cudaStreamSynchronize)(stream), spies().waits);
}

LAMINA_API cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return counted(REAL(cudaEventSynchronize)(event), spies().waits);
}

LAMINA_API cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                                       cudaMemcpyKind kind, cudaStream_t stream) {
  return counted(REAL(cudaMemcpyAsync)(to, from, bytes, kind, stream), spies().copies);
}

LAMINA_API cudaError_t cudaSetDevice(int device) {
  spies().devices_set |= 1U << static_cast<unsigned>(device);
  return REAL(cudaSetDevice)(device);
}

LAMINA_API cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const cudaError_t status = REAL(cudaStreamEndCapture)(stream, graph);
  if (status != cudaSuccess || spies().captures_to_spoil.fetch_sub(1) <= 0) return status;
  cudaGraphDestroy(*graph);
  *graph = nullptr;
  return cudaErrorStreamCaptureInvalidated;
}

LAMINA_API cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  if (spies().has_no_code) return cudaErrorNoKernelImageForDevice;
  return REAL(cudaFuncGetAttributes)(attributes, kernel);
}

LAMINA_API cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  if (spies().fails_launches) return cudaErrorLaunchOutOfResources;
  return REAL(cudaGraphLaunch)(instance, stream);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
