#pragma once

// The CUDA runtime's resources, as values that free themselves.

#include <cuda_runtime_api.h>

#include <memory>
#include <new>
#include <type_traits>

#include "check.h"
#include "lamina/matrix.h"

namespace lamina::cuda {

/// Makes a device current for its lifetime, then puts the caller's back.
class OnDevice {
 public:
  explicit OnDevice(int device);
  /// For destructors. Test the result: at exit, the runtime may already be gone.
  OnDevice(int device, std::nothrow_t) noexcept;
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

  explicit operator bool() const { return status_ == cudaSuccess; }

 private:
  int device_;
  int previous_ = 0;
  bool borrows_ = false;  // Whether the context is a borrowed one; see borrowed_context.h.
  cudaError_t status_;
};

/// Destroys a handle on the device that was current when it was made. A failure here can only
/// repeat one that was already reported, and a destructor has no one to tell.
template <auto Destroy>
struct Destroyer {
  int device = -1;

  template <class Handle>
  void operator()(Handle handle) const {
    if (const OnDevice on(device, std::nothrow); on) Destroy(handle);
    cudaGetLastError();
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

int current_device();

/// Takes the handle that `create(&handle)` makes.
template <class Owner, class Create>
Owner make(Create create) {
  const int device = current_device();
  typename Owner::pointer handle = nullptr;
  create(&handle);
  return {handle, {device}};
}

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using DeviceMemory = Owned<void*, cudaFree>;
using PinnedMemory = Owned<void*, cudaFreeHost>;

Stream make_stream(unsigned flags = cudaStreamNonBlocking);
Event make_event(unsigned flags = cudaEventDisableTiming);
DeviceMemory allocate_device(Index bytes);
PinnedMemory allocate_pinned(Index bytes);

void record(const Event& event, cudaStream_t stream);
void wait_for(const Event& event, cudaStream_t stream);
void synchronize(cudaStream_t stream);

/// Waits for a stream before what it uses is freed.
void drain(int device, cudaStream_t stream) noexcept;

}  // namespace lamina::cuda
