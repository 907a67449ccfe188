// The driver's calls about contexts, for a simulator that has only the runtime's. It has the
// driver's name, libcuda.so.1, and a folder of its own.

#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <atomic>

struct CUctx_st {
  int device;
};

namespace {

std::array<CUctx_st, 2> contexts = {{{0}, {1}}};
thread_local CUcontext current = nullptr;
std::atomic<int> holds = 0;

}  // namespace

extern "C" int mock_driver_holds() { return holds; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  // The runtime's own, which the test's spy does not see.
  static const auto select = reinterpret_cast<int (*)(int)>(dlsym(RTLD_NEXT, "cudaSetDevice"));
  current = context;
  return select(context != nullptr ? context->device : 0) == 0 ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ++holds;
  *context = &contexts.at(device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  --holds;
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
