#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>

#include "backend/cpu/range.h"

namespace lamina::cpu {

/// `asked`, or where that is 0, as many threads as the affinity mask and the CPU quota allow.
int thread_count(int asked);

/// Spins, then sleeps. OpenMP's own barrier makes a system call each time, and a step has many.
class Barrier {
 public:
  void wait(int threads);

 private:
  alignas(64) std::atomic<int> arrived_ = 0;
  alignas(64) std::atomic<unsigned> round_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

/// One thread's place in a team. Every worker runs every op, on its own share of it.
class Worker {
 public:
  Worker(int index, int count, Barrier& barrier, std::span<float> first_scratch)
      : index_(index), count_(count), barrier_(barrier), scratch_(first_scratch) {}

  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] Range share(Index total, Index grain = 1) const {
    return part_of(total, index_, count_, grain);
  }

  /// Memory for the length of one op, aligned to a cache line.
  [[nodiscard]] float* scratch() const { return scratch_of(index_); }
  [[nodiscard]] float* scratch_of(int worker) const {
    return scratch_.data() + std::ssize(scratch_) * worker;
  }

  void meet() const {
    if (count_ > 1) barrier_.wait(count_);
  }

 private:
  int index_;
  int count_;
  Barrier& barrier_;
  std::span<float> scratch_;
};

/// Runs `work` on up to `threads` threads, the caller's among them, with denormals flushed to zero.
/// `scratch` is the first worker's, and the others' follow it. On more than one thread,
/// `work` must not throw.
void run_team(int threads, std::span<float> scratch,
              const std::function<void(const Worker&)>& work);

}  // namespace lamina::cpu
