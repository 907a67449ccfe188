#include "backend/cpu/barrier.h"

#include <sched.h>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "base/stopwatch.h"

namespace lamina::cpu {
namespace {

// Outlasts the usual wait for a slower thread's share of an op.
constexpr double spin_seconds = 2e-4;

template <class Condition>
bool spin_until(Condition passed) {
  for (const Stopwatch watch; watch.seconds() < spin_seconds;) {
    for (int spin = 0; spin < 32; ++spin) {
      if (passed()) return true;
#ifdef __SSE2__
      _mm_pause();
#endif
    }
  }
  return false;
}

}  // namespace

void Signal::set(std::uint64_t value) {
  setters_core_.store(sched_getcpu(), std::memory_order_relaxed);
  value_ = value;
  if (sleepers_ == 0) return;
  {
    const std::scoped_lock sleeper_is_waiting(mutex_);
  }
  wake_.notify_all();
}

// Spinning on the core that the awaited thread needs only delays it. Yielding is no cure: on a busy
// machine it forfeits a whole time slice.
std::uint64_t Signal::wait_for_change(std::uint64_t from) {
  const auto changed = [&] { return value_ != from; };
  if (crowded_.load(std::memory_order_relaxed) || !spin_until(changed)) {
    const int core = sched_getcpu();
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, changed);
    --sleepers_;
    crowded_.store(core == setters_core_.load(std::memory_order_relaxed),
                   std::memory_order_relaxed);
  }
  return value_;
}

}  // namespace lamina::cpu
