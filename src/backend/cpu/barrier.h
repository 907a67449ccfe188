#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace lamina::cpu {

/// A number that threads wait to see change. They spin for a little, then sleep.
class Signal {
 public:
  [[nodiscard]] std::uint64_t value() const { return value_; }
  void set(std::uint64_t value);
  /// Returns the new value.
  std::uint64_t wait_for_change(std::uint64_t from);

 private:
  alignas(64) std::atomic<std::uint64_t> value_ = 0;
  std::atomic<int> setters_core_ = -1;
  std::atomic<bool> crowded_ = false;  // The last to wait shared a core with the thread it awaited.
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

class Barrier {
 public:
  void wait(int threads) {
    const std::uint64_t round = round_.value();
    if (++arrived_ < threads) {
      round_.wait_for_change(round);
    } else {
      arrived_.store(0, std::memory_order_relaxed);
      round_.set(round + 1);
    }
  }

 private:
  alignas(64) std::atomic<int> arrived_ = 0;
  Signal round_;
};

}  // namespace lamina::cpu
