#pragma once

// Every test here runs on all the ranks that main.cpp has forked.

#include <memory>

#include "support/devices.h"
#include "support/samples.h"

namespace lamina::testing {

/// All the ranks, over shared memory, so that the tests need no MPI.
const std::shared_ptr<Communicator>& world();

inline bool is_last_rank() { return world()->rank() == world()->size() - 1; }

inline bool same_on_all_ranks(const Floats& own) {
  Floats all(own.size() * world()->size());
  world()->gather(std::as_bytes(std::span(own)), std::as_writable_bytes(std::span(all)));
  return std::ranges::equal(std::as_bytes(std::span(all).subspan(own.size())),
                            std::as_bytes(std::span(all).first(all.size() - own.size())));
}

inline int gpu_count() {
  static const auto count = std::ranges::count(devices(), Device::Kind::cuda,
                                               [](const auto& each) { return each.device.kind; });
  return static_cast<int>(count);
}

class OnRanks : public OnDevice {
 protected:
  void SetUp() override {
    if (on_gpus() && gpu_count() < world()->size()) GTEST_SKIP() << "each rank needs a GPU";
  }

  static bool on_gpus() { return device().kind == Device::Kind::cuda; }
};

inline auto rank_devices() { return ::testing::Values(Device::cpu(2), Device::cuda()); }

}  // namespace lamina::testing
