// The CUDA runtime's memory functions.

#include "emulator/memory.h"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <cstring>
#include <map>
#include <memory>
#include <mutex>

#include "emulator/allocation.h"
#include "emulator/fault.h"

namespace lamina::emulator {
namespace {

class Heap {
 public:
  static constexpr std::size_t capacity = std::size_t{4} << 30U;

  cudaError_t allocate(void** start, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (size > available_) return cudaErrorMemoryAllocation;
    available_ -= size;
    auto block = std::make_unique<Allocation>(size);
    *start = block->bytes().data();
    blocks_[*start] = std::move(block);
    return cudaSuccess;
  }

  cudaError_t free(void* start) {
    if (start == nullptr) return cudaSuccess;
    const std::scoped_lock lock(mutex_);
    const auto block = blocks_.extract(start);
    if (!block) fault("freeing memory that is not allocated");
    available_ += block.mapped()->bytes().size();
    return cudaSuccess;
  }

  bool holds(const void* start, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    const auto after = blocks_.upper_bound(start);
    if (after == blocks_.begin()) return false;
    const std::span bytes = std::prev(after)->second->bytes();
    return static_cast<const std::byte*>(start) + size <= bytes.data() + bytes.size();
  }

  std::size_t available() {
    const std::scoped_lock lock(mutex_);
    return available_;
  }

 private:
  std::mutex mutex_;
  std::map<const void*, std::unique_ptr<Allocation>> blocks_;
  std::size_t available_ = capacity;
};

// Never destroyed, since the program's own statics may free memory after ours are gone.
Heap* const device_heap = new Heap;
Heap* const pinned_heap = new Heap;

}  // namespace

void require_on_device(const void* start, std::size_t size) {
  if (size > 0 && !device_heap->holds(start, size))
    fault(fmt::format("the {} bytes at {} are not within one device allocation", size, start));
}

}  // namespace lamina::emulator

using namespace lamina::emulator;

cudaError_t cudaMalloc(void** start, size_t size) { return device_heap->allocate(start, size); }
cudaError_t cudaMallocHost(void** start, size_t size) { return pinned_heap->allocate(start, size); }
cudaError_t cudaFree(void* start) { return device_heap->free(start); }
cudaError_t cudaFreeHost(void* start) { return pinned_heap->free(start); }

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  *available = device_heap->available();
  *total = Heap::capacity;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  *attributes = {};
  if (device_heap->holds(address, 1)) attributes->type = cudaMemoryTypeDevice;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* start, int value, size_t size, cudaStream_t) {
  require_on_device(start, size);
  if (size > 0) std::memset(start, value, size);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t) {
  const bool within_device = kind == cudaMemcpyDeviceToDevice;
  if (within_device || kind == cudaMemcpyHostToDevice) require_on_device(to, size);
  if (within_device || kind == cudaMemcpyDeviceToHost) require_on_device(from, size);
  if (size > 0) std::memcpy(to, from, size);
  return cudaSuccess;
}
