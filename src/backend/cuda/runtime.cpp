#include "backend/cuda/runtime.h"

#include <string>

#include "backend/cuda/borrowed_context.h"

namespace lamina::cuda {

OnDevice::OnDevice(int device) : OnDevice(device, std::nothrow) {
  check(status_, "select the GPU");
}

OnDevice::OnDevice(int device, std::nothrow_t) noexcept
    : device_(device), status_(cudaGetDevice(&previous_)) {
  if (status_ != cudaSuccess || has_borrowed_context(device)) return;
  borrows_ = previous_ != device && borrow_context(device);
  if (!borrows_) status_ = cudaSetDevice(device);
}

OnDevice::~OnDevice() {
  if (borrows_) {
    return_context();
  } else if (status_ == cudaSuccess && previous_ != device_) {
    cudaSetDevice(previous_);
  }
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "find the current GPU");
  return device;
}

Stream make_stream(unsigned flags) {
  return make<Stream>([&](cudaStream_t* stream) {
    check(cudaStreamCreateWithFlags(stream, flags), "create a stream");
  });
}

Event make_event(unsigned flags) {
  return make<Event>([&](cudaEvent_t* event) {
    check(cudaEventCreateWithFlags(event, flags), "create an event");
  });
}

DeviceMemory allocate_device(Index bytes) {
  const std::string action = "allocate " + std::to_string(bytes) + " bytes of GPU memory";
  return make<DeviceMemory>([&](void** block) { check(cudaMalloc(block, bytes), action.c_str()); });
}

PinnedMemory allocate_pinned(Index bytes) {
  const std::string action = "allocate " + std::to_string(bytes) + " bytes of pinned host memory";
  return make<PinnedMemory>(
      [&](void** block) { check(cudaMallocHost(block, bytes), action.c_str()); });
}

void record(const Event& event, cudaStream_t stream) {
  check(cudaEventRecord(event.get(), stream), "record an event");
}

void wait_for(const Event& event, cudaStream_t stream) {
  check(cudaStreamWaitEvent(stream, event.get(), 0), "order two streams");
}

void synchronize(cudaStream_t stream) { check(cudaStreamSynchronize(stream), "finish its work"); }

void drain(int device, cudaStream_t stream) noexcept {
  if (const OnDevice on(device, std::nothrow); on) cudaStreamSynchronize(stream);
  cudaGetLastError();
}

}  // namespace lamina::cuda
