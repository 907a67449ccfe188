#include "backend/cpu/team.h"

#include <omp.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "base/fail.h"

namespace lamina::cpu {
namespace {

constexpr int most_threads = 1024;

/// The control group's CPU quota in whole CPUs, under either version of cgroups; 0 for none.
Index cpu_quota() {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::max<Index>(quota / period, 1) : 0;
}

/// OpenMP's threads do not survive a fork, and a child that waited for them would hang.
bool threads_are_usable() {
  static const pid_t owner = getpid();
  return owner == getpid();
}

#ifdef __SSE2__

// Arithmetic on denormals, which dying gradients and moments become, can be 100 times slower.
class FlushDenormals {
 public:
  FlushDenormals() { _mm_setcsr(saved_ | flush_results | flush_operands); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned flush_results = 0x8000;
  static constexpr unsigned flush_operands = 0x40;
  unsigned saved_ = _mm_getcsr();
};

void relax() { _mm_pause(); }

#else

struct FlushDenormals {};

void relax() {}

#endif

/// Keeps oneDNN, which a worker calls on its own share, from starting threads of its own.
class NoInnerThreads {
 public:
  NoInnerThreads() { omp_set_num_threads(1); }
  NoInnerThreads(const NoInnerThreads&) = delete;
  NoInnerThreads& operator=(const NoInnerThreads&) = delete;
  ~NoInnerThreads() { omp_set_num_threads(saved_); }

 private:
  int saved_ = omp_get_max_threads();
};

}  // namespace

int thread_count(int asked) {
  require(asked >= 0 && asked <= most_threads, "the number of threads must be from 1 to {}, not {}",
          most_threads, asked);
  if (asked > 0) return asked;
  const Index allowed = std::min(omp_get_num_procs(), omp_get_max_threads());
  const Index quota = cpu_quota();
  return static_cast<int>(quota > 0 ? std::min(allowed, quota) : allowed);
}

void Barrier::wait(int threads) {
  const unsigned round = round_.load(std::memory_order_relaxed);
  if (arrived_.fetch_add(1, std::memory_order_acq_rel) + 1 == threads) {
    arrived_.store(0, std::memory_order_relaxed);
    round_.store(round + 1, std::memory_order_release);
    return;
  }
  // Yielding early matters when the thread that is awaited needs this very core.
  constexpr int spins_before_yield = 500;
  for (int spins = 0; round_.load(std::memory_order_acquire) == round;) {
    if (spins == spins_before_yield) {
      std::this_thread::yield();
    } else {
      ++spins;
      relax();
    }
  }
}

void run_team(int threads, std::span<float> scratch,
              const std::function<void(const Worker&)>& work) {
  Barrier barrier;
  const auto run = [&](int index, int count) {
    [[maybe_unused]] const FlushDenormals flush;
    const NoInnerThreads alone;
    work(Worker(index, count, barrier, scratch));
  };
  if (threads == 1 || !threads_are_usable()) {
    run(0, 1);
    return;
  }
#pragma omp parallel num_threads(threads)
  run(omp_get_thread_num(), omp_get_num_threads());
}

}  // namespace lamina::cpu
