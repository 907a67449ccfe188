#include "backend/cuda/borrowed_context.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

namespace lamina::cuda {
namespace {

/// The driver that the runtime has loaded. It is not linked, so that its absence is only an error.
struct Driver {
  template <class Function>
  Function* find(const char* name) {
    void* function = is_whole ? dlsym(library, name) : nullptr;
    is_whole = function != nullptr;
    return reinterpret_cast<Function*>(function);
  }

  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  bool is_whole = library != nullptr;
  decltype(&cuCtxGetCurrent) get_current = find<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(&cuCtxSetCurrent) set_current = find<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  decltype(&cuDeviceGet) get_device = find<decltype(cuDeviceGet)>("cuDeviceGet");
  decltype(&cuDevicePrimaryCtxRetain) retain =
      find<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(&cuDevicePrimaryCtxRelease) release =
      find<decltype(cuDevicePrimaryCtxRelease)>("cuDevicePrimaryCtxRelease_v2");
};

const Driver& driver() {
  static const Driver found;
  return found;
}

struct Loan {
  int device = -1;
  CUdevice handle = 0;
};

thread_local Loan loan;

}  // namespace

bool borrow_context(int device) noexcept {
  const Driver& calls = driver();
  CUcontext context = nullptr;
  if (!calls.is_whole || calls.get_current(&context) != CUDA_SUCCESS || context != nullptr)
    return false;
  // The runtime's own hold on the context keeps it alive between loans.
  CUdevice handle = 0;
  if (cudaInitDevice(device, 0, 0) != cudaSuccess ||
      calls.get_device(&handle, device) != CUDA_SUCCESS ||
      calls.retain(&context, handle) != CUDA_SUCCESS)
    return false;
  if (calls.set_current(context) != CUDA_SUCCESS) {
    calls.release(handle);
    return false;
  }
  loan = {device, handle};
  return true;
}

bool has_borrowed_context(int device) noexcept { return device >= 0 && loan.device == device; }

void return_context() noexcept {
  driver().set_current(nullptr);
  driver().release(loan.handle);
  loan = {};
}

}  // namespace lamina::cuda
