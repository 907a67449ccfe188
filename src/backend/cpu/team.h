#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <span>

#include "backend/cpu/barrier.h"
#include "backend/cpu/range.h"

namespace lamina::cpu {

/// `asked`, or where that is 0, as many threads as the affinity mask and the CPU quota allow.
int thread_count(int asked);

/// One thread's place in a team. Every worker runs every op, on its own share of it.
class Worker {
 public:
  Worker(int index, int count, Barrier& barrier, std::span<float> first_scratch)
      : index_(index), count_(count), barrier_(&barrier), scratch_(first_scratch) {}
  /// One that does all of an op by itself.
  explicit Worker(std::span<float> scratch) : scratch_(scratch) {}

  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] Range share(Index total, Index grain = 1) const {
    if (count_ > 1) return part_of(total, index_, count_, grain);
    return {only_.begin, std::min(only_.end, total)};
  }

  /// This worker as a team of one, whose share of an op is `only` those rows.
  [[nodiscard]] Worker alone(Range only = everything) const {
    Worker solo({scratch(), scratch_.size()});
    solo.only_ = only;
    return solo;
  }

  /// Memory for the length of one op, aligned to a cache line.
  [[nodiscard]] float* scratch() const { return scratch_of(index_); }
  [[nodiscard]] float* scratch_of(int worker) const {
    return scratch_.data() + std::ssize(scratch_) * worker;
  }

  /// Adds up what all workers have in their scratch from `start` on, in a fixed order.
  void sum_scratches(Index start, std::span<float> total) const {
    std::copy_n(scratch_of(0) + start, total.size(), total.begin());
    for (int other = 1; other < count_; ++other) {
      const float* const part = scratch_of(other) + start;
      for (std::size_t i = 0; i < total.size(); ++i) total[i] += part[i];
    }
  }

  void meet() const {
    if (count_ > 1) barrier_->wait(count_);
  }

 private:
  static constexpr Range everything = {0, std::numeric_limits<Index>::max()};

  int index_ = 0;
  int count_ = 1;
  Barrier* barrier_ = nullptr;
  std::span<float> scratch_;
  Range only_ = everything;
};

/// Threads that are started at first need and then kept. OpenMP's would do, but they spin for
/// milliseconds at the end of each region, which is ruinous beside any other busy process.
class Team {
 public:
  using Work = std::function<void(const Worker&)>;

  Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  /// Runs `work` on `threads` threads, the caller's among them, with denormals flushed to zero.
  /// `scratch` is the first worker's, and the others' follow it. On more than one thread, `work`
  /// must not throw.
  void run(int threads, std::span<float> scratch, const Work& work);

 private:
  class Crew;

  /// A fork leaves the threads behind, and their locks in any state.
  void forget_crew_if_forked();

  std::unique_ptr<Crew> crew_;
};

}  // namespace lamina::cpu
