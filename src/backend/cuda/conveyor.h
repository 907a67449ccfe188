#pragma once

#include <array>

#include "backend/cuda/runtime.h"
#include "backend/executor.h"

namespace lamina::cuda {

/// Two pinned buffers and two on the device. While the GPU works on one block, the next is copied
/// on a stream of its own and the host fills the one after.
class DoubleBuffer final : public Conveyor {
 public:
  /// Make it with its device current.
  DoubleBuffer(Index floats, cudaStream_t consumer)
      : consumer_(consumer), slots_{Slot{floats * float_bytes}, Slot{floats * float_bytes}} {}

  ~DoubleBuffer() override {
    drain(device_, copier_.get());
    drain(device_, consumer_);
  }

  float* load() override {
    const OnDevice on(device_);
    const Slot& slot = slots_.at(next_);
    if (slot.used) check(cudaEventSynchronize(slot.copied.get()), "finish a copy to the GPU");
    return static_cast<float*>(slot.host.get());
  }

  const float* send(Index count) override {
    const OnDevice on(device_);
    Slot& slot = slots_.at(next_);
    next_ = 1 - next_;
    record(slots_.at(next_).consumed, consumer_);  // All work on the block before is queued.
    if (slot.used) wait_for(slot.consumed, copier_.get());
    check(cudaMemcpyAsync(slot.device.get(), slot.host.get(), count * float_bytes,
                          cudaMemcpyHostToDevice, copier_.get()),
          "copy to the GPU");
    record(slot.copied, copier_.get());
    wait_for(slot.copied, consumer_);
    slot.used = true;
    return static_cast<const float*>(slot.device.get());
  }

 private:
  static constexpr Index float_bytes = sizeof(float);

  struct Slot {
    Index bytes;
    PinnedMemory host = allocate_pinned(bytes);
    DeviceMemory device = allocate_device(bytes);
    Event copied = make_event();
    Event consumed = make_event();
    bool used = false;
  };

  int device_ = current_device();
  cudaStream_t consumer_;
  Stream copier_ = make_stream();
  std::array<Slot, 2> slots_;
  std::size_t next_ = 0;
};

}  // namespace lamina::cuda
