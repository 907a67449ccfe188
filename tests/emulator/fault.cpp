#include "emulator/fault.h"

#include <fmt/core.h>

#include <boost/core/demangle.hpp>
#include <csignal>
#include <cstdlib>
#include <map>

#include "emulator/device.h"

namespace lamina::emulator {
namespace {

using Action = struct sigaction;

thread_local const std::type_info* running_kernel = nullptr;

void report(std::string_view problem) {
  fmt::print(stderr, "emulated GPU: {}\n", problem);
  if (running_kernel == nullptr) return;
  fmt::print(stderr, "  in the kernel {}, block ({}, {}, {}), thread ({}, {}, {})\n",
             boost::core::demangle(running_kernel->name()), blockIdx.x, blockIdx.y, blockIdx.z,
             threadIdx.x, threadIdx.y, threadIdx.z);
}

void on_crash(int signal);

/// Installs on_crash, once, and returns the actions that it replaced.
const std::map<int, Action>& watch_for_crashes() {
  static const auto replaced = [] {
    Action action = {};
    action.sa_handler = on_crash;
    std::map<int, Action> actions;
    // A failed check of alignment or bounds is a trap, whose signal depends on the processor.
    for (const int signal : {SIGSEGV, SIGILL, SIGTRAP})
      sigaction(signal, &action, &actions[signal]);
    return actions;
  }();
  return replaced;
}

// Kernels hold no locks, so it is safe to print. The instruction then crashes again, for a
// sanitizer or a core dump to see.
void on_crash(int signal) {
  if (running_kernel != nullptr) {
    report(signal == SIGSEGV ? "an access outside every allocation"
                             : "a misaligned access, or an index outside its array");
  }
  sigaction(signal, &watch_for_crashes().at(signal), nullptr);
}

}  // namespace

void fault(std::string_view problem) {
  report(problem);
  std::abort();
}

Blame::Blame(const std::type_info& signature) {
  watch_for_crashes();
  running_kernel = &signature;
}

Blame::~Blame() { running_kernel = nullptr; }

}  // namespace lamina::emulator
