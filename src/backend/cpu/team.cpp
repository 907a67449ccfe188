#include "backend/cpu/team.h"

#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <system_error>
#include <thread>
#include <vector>

#include "backend/cpu/denormals.h"
#include "backend/cpu/quota.h"
#include "base/fail.h"

namespace lamina::cpu {
namespace {

constexpr int most_threads = 1024;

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

/// Where the user has asked OpenMP to bind threads, it has bound the first to one place. Ours would
/// inherit that, so each takes the place that OpenMP would give it.
void take_place(int index) {
  if (omp_get_num_places() == 0) return;
  const int place = index % omp_get_num_places();
  std::vector<int> cores(omp_get_place_num_procs(place));
  omp_get_place_proc_ids(place, cores.data());
  cpu_set_t mask = {};
  for (const int core : cores) CPU_SET(core, &mask);
  sched_setaffinity(0, sizeof mask, &mask);
}

void work_as(const Worker& worker, const Team::Work& work) {
  [[maybe_unused]] const FlushDenormals flush;
  const NoInnerThreads alone;
  work(worker);
  worker.meet();
}

}  // namespace

int thread_count(int asked) {
  require(asked >= 0 && asked <= most_threads, "the number of threads must be from 1 to {}, not {}",
          most_threads, asked);
  if (asked > 0) return asked;
  const Index allowed = std::min(omp_get_num_procs(), omp_get_max_threads());
  const Index quota = cpu_quota();
  return static_cast<int>(quota > 0 ? std::min(allowed, quota) : allowed);
}

class Team::Crew {
 public:
  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { announce(0); }

  [[nodiscard]] bool is_in_this_process() const { return process_ == getpid(); }

  void run(int threads, std::span<float> scratch, const Work& work) {
    hire(threads - 1);
    scratch_ = scratch;
    work_ = &work;
    announce(threads);
    work_as({0, threads, barrier_, scratch}, work);
  }

 private:
  // A call holds a serial number and how many threads it is for, so that those left out need read
  // nothing else. A call for none ends them all.
  static constexpr std::uint64_t call_base = most_threads + 1;

  void announce(int threads) { call_.set((call_.value() / call_base + 1) * call_base + threads); }

  void hire(int helpers) {
    try {
      for (int index = static_cast<int>(helpers_.size()) + 1; index <= helpers; ++index) {
        helpers_.emplace_back(&Crew::serve, this, index, call_.value());
      }
    } catch (const std::system_error& error) {
      fail(ErrorKind::out_of_memory, "could not start {} threads: {}", helpers + 1, error.what());
    }
  }

  void serve(int index, std::uint64_t call) {
    take_place(index);
    for (;;) {
      call = call_.wait_for_change(call);
      const auto threads = static_cast<int>(call % call_base);
      if (threads == 0) return;
      if (index < threads) work_as({index, threads, barrier_, scratch_}, *work_);
    }
  }

  Signal call_;
  Barrier barrier_;
  pid_t process_ = getpid();
  std::span<float> scratch_;
  const Work* work_ = nullptr;
  std::vector<std::jthread> helpers_;
};

Team::Team() = default;

Team::~Team() { forget_crew_if_forked(); }

void Team::forget_crew_if_forked() {
  // NOLINTNEXTLINE(bugprone-unused-return-value): destroying it would wait for ever.
  if (crew_ && !crew_->is_in_this_process()) crew_.release();
}

void Team::run(int threads, std::span<float> scratch, const Work& work) {
  if (threads == 1) {
    work_as(Worker(scratch), work);
    return;
  }
  forget_crew_if_forked();
  if (!crew_) crew_ = std::make_unique<Crew>();
  crew_->run(threads, scratch, work);
}

}  // namespace lamina::cpu
