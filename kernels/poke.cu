// Small writes to device memory, carried in a kernel's argument.

#include <cstring>

#include "launch.cuh"

namespace lamina::cuda {
namespace {

struct Payload {
  unsigned char bytes[most_poked_bytes];
};

__global__ void write_bytes(unsigned char* destination, const __grid_constant__ Payload payload) {
  take_turn();
  destination[threadIdx.x] = payload.bytes[threadIdx.x];
}

}  // namespace

void poke(void* destination, const void* source, Index bytes, const Queue& queue) {
  Payload payload = {};
  std::memcpy(payload.bytes, source, bytes);
  launch("write to device memory", write_bytes, {dim3(1), dim3(bytes)}, queue,
         static_cast<unsigned char*>(destination), payload);
}

int loaded_architecture() {
  cudaFuncAttributes attributes = {};
  if (cudaFuncGetAttributes(&attributes, write_bytes) == cudaSuccess) return attributes.ptxVersion;
  cudaGetLastError();
  return 0;
}

}  // namespace lamina::cuda
