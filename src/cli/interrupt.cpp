#include "interrupt.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace lamina::cli {
namespace {

std::atomic<int> noted_signal = 0;
std::atomic<std::int64_t> noted_at = 0;

void note_signal(int signal) {
  // Programs such as timeout send one signal twice, to the process and to its group.
  constexpr std::int64_t echo_milliseconds = 500;
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  std::int64_t first = 0;
  if (noted_at.compare_exchange_strong(first, milliseconds)) {
    noted_signal = signal;
  } else if (milliseconds - first > echo_milliseconds) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // Ctrl-C also ends a program such as tee, and the model must outlive that.
  std::signal(SIGPIPE, SIG_IGN);
}

int interrupt() { return noted_signal; }

}  // namespace lamina::cli
