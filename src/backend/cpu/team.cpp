#include "backend/cpu/team.h"

#include <omp.h>
#include <unistd.h>

#include <fstream>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "base/fail.h"
#include "base/stopwatch.h"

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

// OpenMP's threads, which the host program may have started too, do not survive a fork. A child
// that waited for them would hang.
const pid_t loading_process = getpid();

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
  const unsigned round = round_;
  if (++arrived_ == threads) {
    arrived_.store(0, std::memory_order_relaxed);
    ++round_;
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(mutex_);
    wake_.notify_all();
    return;
  }

  // Spinning outlasts the usual wait for a slower share, unless it would keep that thread from a
  // core. Yielding is no substitute for sleep: on a busy machine it forfeits a whole time slice.
  static const int cores = omp_get_num_procs();
  const auto passed = [&] { return round_ != round; };
  for (const Stopwatch watch; threads <= cores && watch.seconds() < 2e-4;) {
    for (int spin = 0; spin < 32; ++spin) {
      if (passed()) return;
      relax();
    }
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  wake_.wait(lock, passed);
  --sleepers_;
}

void run_team(int threads, std::span<float> scratch,
              const std::function<void(const Worker&)>& work) {
  Barrier barrier;
  const auto run = [&](int index, int count) {
    [[maybe_unused]] const FlushDenormals flush;
    const NoInnerThreads alone;
    work(Worker(index, count, barrier, scratch));
  };
  if (threads == 1 || getpid() != loading_process) {
    run(0, 1);
    return;
  }
#pragma omp parallel num_threads(threads)
  run(omp_get_thread_num(), omp_get_num_threads());
}

}  // namespace lamina::cpu
