// Runs the blocks of a launch, one at a time.

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "emulator/block.h"
#include "emulator/fault.h"
#include "emulator/shared_memory.h"

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;

namespace lamina::emulator {
namespace {

// Never destroyed, since that would unwind their fibers.
Block* const leader = new Block;
Block* const overtaker = new Block;

class Grid {
 public:
  Grid(const Kernel& kernel, Order order, std::size_t dynamic_bytes)
      : kernel_(kernel),
        order_(order),
        shared_(shared_memory_around(kernel.shared_variable)),
        dynamic_{std::vector<std::byte>(dynamic_bytes), std::vector<std::byte>(dynamic_bytes)} {}

  [[nodiscard]] Block& block() const { return *block_; }
  [[nodiscard]] std::span<std::byte> dynamic() { return dynamic_.at(block_ == leader ? 0 : 1); }

  void run_remaining_blocks() {
    while (started_ < blocks_) {
      blockIdx = coordinates(whose_turn(started_++, blocks_, order_), gridDim);
      std::memset(shared_.data(), static_cast<int>(poison), shared_.size());
      std::ranges::fill(dynamic(), poison);
      block_->run(kernel_, order_);
    }
  }

  void overtake() {
    if (block_ == overtaker || started_ == blocks_) return;
    const std::pair position(blockIdx, threadIdx);
    const std::vector saved(shared_.begin(), shared_.end());
    block_ = overtaker;
    run_remaining_blocks();
    block_ = leader;
    std::ranges::copy(saved, shared_.begin());
    std::tie(blockIdx, threadIdx) = position;
  }

 private:
  const Kernel& kernel_;
  Order order_;
  std::span<std::byte> shared_;
  std::array<std::vector<std::byte>, 2> dynamic_;  // On the heap, where ASan sees an overrun.
  Block* block_ = leader;
  std::int64_t blocks_ = volume(gridDim);
  std::int64_t started_ = 0;
};

Grid* running = nullptr;
std::int64_t dependency_waits = 0;

/// A kernel's launches alternate, so a check that runs it twice sees both orders.
Order next_order(const Kernel& kernel) {
  static std::map<const void*, unsigned> launches;
  return launches[kernel.address]++ % 2 == 0 ? Order::ascending : Order::descending;
}

bool fits(dim3 size, dim3 most) {
  return volume(size) > 0 && size.x <= most.x && size.y <= most.y && size.z <= most.z;
}

bool is_valid(const cudaLaunchConfig_t& config) {
  return fits(config.gridDim, {INT32_MAX, 65'535, 65'535}) &&
         fits(config.blockDim, {1024, 1024, 64}) && volume(config.blockDim) <= Block::most_threads;
}

bool starts_early(const cudaLaunchConfig_t& config) {
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id != cudaLaunchAttributeProgrammaticStreamSerialization)
      fault("this launch attribute is not emulated");
  }
  return config.numAttrs > 0;
}

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t& config, const Kernel& kernel) {
  if (!is_valid(config)) return cudaErrorInvalidConfiguration;
  static std::mutex device;
  const std::scoped_lock lock(device);
  const Blame blame(kernel.signature);
  const bool is_early = starts_early(config);

  gridDim = config.gridDim;
  blockDim = config.blockDim;
  Grid grid(kernel, next_order(kernel), config.dynamicSmemBytes);
  running = &grid;
  dependency_waits = 0;
  grid.run_remaining_blocks();
  running = nullptr;
  if (is_early && dependency_waits != volume(gridDim) * volume(blockDim))
    fault("it may start early, but not every thread waits for the kernel before it");
  return cudaSuccess;
}

void* dynamic_shared() { return running->dynamic().data(); }

void wait_for_block(Site site) { running->block().wait_for_block(site); }

Exchange wait_for_warp(unsigned mask, const Offer& offer, Site site) {
  if (mask != UINT32_MAX) fault("masks that name only part of a warp are not emulated");
  return running->block().wait_for_warp(offer, site);
}

void count_dependency_wait() { ++dependency_waits; }

void let_other_blocks_overtake() { running->overtake(); }

}  // namespace lamina::emulator
