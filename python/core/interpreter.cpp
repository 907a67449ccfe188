#include "interpreter.h"

#include <unistd.h>

namespace lamina::python {
namespace {

// Before 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
// stack, which would abort the process at the first destructor. Later versions also leave it
// asleep.
[[noreturn]] void sleep_until_exit() {
  for (;;) pause();
}

}  // namespace

void Interpreter::attach() noexcept {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    sleep_until_exit();
  }
}

void Interpreter::visit(const std::function<void()>& work) {
  if (raised_) return;
  attach();
  try {
    work();
  } catch (const std::exception&) {
    raised_ = std::current_exception();
  } catch (...) {
    sleep_until_exit();
  }
  thread_ = PyEval_SaveThread();
}

bool Interpreter::has_raised() {
  // A busy Python thread takes 5 ms to hand the GIL over.
  constexpr std::chrono::milliseconds interval(100);
  if (Clock::now() - polled_ >= interval) {
    visit([] {
      if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
    });
    polled_ = Clock::now();
  }
  return static_cast<bool>(raised_);
}

void Interpreter::pass_on() const {
  if (raised_) std::rethrow_exception(raised_);
}

}  // namespace lamina::python
