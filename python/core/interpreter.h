#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <functional>
#include <type_traits>

namespace lamina::python {

/// Lets go of the GIL while it lives, and keeps what Python raises meanwhile for later. So Ctrl-C
/// ends a fit as should_stop does, with its best weights, and no exception undoes it.
class Interpreter {
 public:
  Interpreter() : thread_(PyEval_SaveThread()) {}
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter() { attach(); }

  /// Runs `work` with the GIL, unless Python has raised already.
  void visit(const std::function<void()>& work);
  /// Whether Python has raised. About ten times a second, this runs its signal handlers.
  bool has_raised();
  /// Throws what Python raised, if anything.
  void pass_on() const;

 private:
  using Clock = std::chrono::steady_clock;

  void attach() noexcept;

  PyThreadState* thread_;
  std::exception_ptr raised_;
  Clock::time_point polled_ = Clock::now();
};

/// Runs `work(interpreter)` without the GIL.
template <class Work>
auto without_gil(Work work) {
  Interpreter interpreter;
  if constexpr (std::is_void_v<decltype(work(interpreter))>) {
    work(interpreter);
    interpreter.pass_on();
  } else {
    auto result = work(interpreter);
    interpreter.pass_on();
    return result;
  }
}

}  // namespace lamina::python
