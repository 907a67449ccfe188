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

/// The threads or streams for one fit. Threads decide the order of its sums, so their count must
/// not depend on the other candidates.
int lanes_for(const SoloCandidate& solo, const Device& device) {
  constexpr double flops_per_thread = 2e7;  // Enough that the threads' meetings cost little.
  if (device.kind != Device::Kind::cpu) return 1;
  return static_cast<int>(
      std::clamp<double>(solo.step_flops / flops_per_thread, 1, device.threads));
}

/// Fits on threads of their own, which the caller's thread starts and watches.
class FitThreads {
 public:
  FitThreads(FitAllCall& call, const Device& device, Index done)
      : call_(call), device_(device), free_lanes_(lanes_of(device)), done_(done) {}
  FitThreads(const FitThreads&) = delete;
  FitThreads& operator=(const FitThreads&) = delete;
  ~FitThreads() { called_off_ = true; }

  void start(const SoloCandidate& solo) {
    const int lanes = lanes_for(solo, device_);
    while (free_lanes_ < lanes) watch();
    if (call_.is_stopped) {
      call_.results[solo.candidate].history.stopped = true;
      return;
    }
    free_lanes_ -= lanes;
    Running& running = running_.emplace_back();
    running.lanes = lanes;
    running.thread = std::jthread([this, &solo, &running] { run(solo, running); });
  }

  void finish() {
    while (!running_.empty()) watch();
  }

 private:
  struct CalledOff {};

  struct Running {
    int lanes = 0;
    bool has_ended = false;
    std::exception_ptr error;
    std::jthread thread;
  };

  void train(const SoloCandidate& solo, int lanes) {
    const Candidate& candidate = call_.candidates[solo.candidate];
    FitResult& result = call_.results[solo.candidate];
    Device device = device_;
    if (device.kind == Device::Kind::cpu) device.threads = lanes;
    CandidateFit own(candidate, call_.data, call_.options, device, [this](const Progress&) {
      if (called_off_) throw CalledOff{};
    });
    try {
      run_solo(own.fit());
    } catch (const Error& error) {
      call_.fail(solo.candidate, error);
    } catch (const CalledOff&) {
      own.fit().stop(0);
    }
    result.history = own.fit().take_history();
    const std::string reason = result.placement.reason;
    result.placement = own.session().placement().value_or(result.placement);
    result.placement.reason = reason;
  }

  void run(const SoloCandidate& solo, Running& running) {
    try {
      train(solo, running.lanes);
    } catch (...) {
      running.error = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    running.has_ended = true;
    ended_.notify_one();
  }

  /// Waits a short while for a fit to end, and reports.
  void watch() {
    std::list<Running> ended;
    {
      std::unique_lock lock(mutex_);
      const auto find = [&] { return std::ranges::find(running_, true, &Running::has_ended); };
      const std::chrono::duration<double> pause(stretch_seconds);
      if (ended_.wait_for(lock, pause, [&] { return find() != running_.end(); }))
        ended.splice(ended.end(), running_, find());
    }
    for (const Running& running : ended) {
      if (running.error) std::rethrow_exception(running.error);
      free_lanes_ += running.lanes;
      ++done_;
    }
    if (!call_.is_stopped) call_.tell(done_);
    called_off_ = call_.is_stopped;
  }

  FitAllCall& call_;
  Device device_;
  int free_lanes_;
  Index done_;
  std::atomic<bool> called_off_ = false;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::list<Running> running_;  // Last, so that its threads end before the rest goes.
};

}  // namespace

void train_side_by_side(FitAllCall& call, std::span<const SoloCandidate> solos,
                        const Device& device, Index done) {
  FitThreads threads(call, device, done);
  for (const SoloCandidate& solo : solos) threads.start(solo);
  threads.finish();
}

}  // namespace lamina
