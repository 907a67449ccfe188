#include "train/side_by_side.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "backend/cpu/team.h"
#include "plan/resident.h"
#include "train/solo.h"

namespace lamina {
namespace {

/// The fits that a device can have under way: its threads, or some streams.
int lanes_of(const Device& device) {
  constexpr int streams = 4;
  if (device.kind != Device::Kind::cuda) return cpu::thread_count(device.threads);
  return device.stream != nullptr ? 1 : streams;
}

/// It depends on no other candidate, because the count of threads decides the order of sums.
int lanes_for(const Loner& loner, const Device& device) {
  constexpr double flops_per_thread = 2e7;  // Enough that the threads' meetings cost little.
  if (device.kind != Device::Kind::cpu) return 1;
  return static_cast<int>(
      std::clamp<double>(loner.step_flops / flops_per_thread, 1, device.threads));
}

/// Fits on threads of their own, which the caller's thread starts and watches.
class Heats {
 public:
  Heats(Contest& contest, const Device& device, Index done)
      : contest_(contest), device_(device), free_lanes_(lanes_of(device)), done_(done) {}
  Heats(const Heats&) = delete;
  Heats& operator=(const Heats&) = delete;
  ~Heats() { called_off_ = true; }

  void start(const Loner& loner) {
    const int lanes = lanes_for(loner, device_);
    while (free_lanes_ < lanes) watch();
    free_lanes_ -= lanes;
    Heat& heat = heats_.emplace_back();
    heat.lanes = lanes;
    heat.thread = std::jthread([this, &loner, &heat] { run(loner, heat); });
  }

  void finish() {
    while (!heats_.empty()) watch();
  }

 private:
  struct CalledOff {};

  struct Heat {
    int lanes = 0;
    bool has_ended = false;
    std::exception_ptr error;
    std::jthread thread;
  };

  void train(const Loner& loner, int lanes) {
    Candidate& candidate = contest_.candidates[loner.candidate];
    FitResult& result = contest_.results[loner.candidate];
    Device device = device_;
    if (device.kind == Device::Kind::cpu) device.threads = lanes;
    Entrant entrant(candidate, contest_.data, contest_.options, device, [this](const Progress&) {
      if (called_off_) throw CalledOff{};
    });
    try {
      run_solo(entrant.fit());
    } catch (const Error& error) {
      contest_.fail(loner.candidate, error);
    }
    result.history = entrant.fit().take_history();
    const std::string reason = result.placement.reason;
    result.placement = entrant.session().placement().value_or(result.placement);
    result.placement.reason = reason;
  }

  void run(const Loner& loner, Heat& heat) {
    try {
      train(loner, heat.lanes);
    } catch (...) {
      heat.error = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    heat.has_ended = true;
    ended_.notify_one();
  }

  /// Waits a short while for a fit to end, and reports.
  void watch() {
    std::list<Heat> ended;
    {
      std::unique_lock lock(mutex_);
      const auto find = [&] { return std::ranges::find(heats_, true, &Heat::has_ended); };
      const std::chrono::duration<double> pause(stretch_seconds);
      if (ended_.wait_for(lock, pause, [&] { return find() != heats_.end(); }))
        ended.splice(ended.end(), heats_, find());
    }
    for (const Heat& heat : ended) {
      if (heat.error) std::rethrow_exception(heat.error);
      free_lanes_ += heat.lanes;
      ++done_;
    }
    contest_.tell(done_);
  }

  Contest& contest_;
  Device device_;
  int free_lanes_;
  Index done_;
  std::atomic<bool> called_off_ = false;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::list<Heat> heats_;  // Last, so that its threads end before the rest goes.
};

}  // namespace

void train_side_by_side(Contest& contest, std::span<const Loner> loners, const Device& device) {
  Heats heats(contest, device, std::ssize(contest.candidates) - std::ssize(loners));
  for (const Loner& loner : loners) heats.start(loner);
  heats.finish();
}

}  // namespace lamina
