#pragma once

#include <exception>

namespace lamina::cli {

/// From here on, Ctrl-C and SIGTERM are only noted. A second one, a moment later, ends the process.
void catch_interrupts();

/// The signal that was noted, or 0.
int interrupt();

/// Ends a command that was interrupted and has put its work away.
struct Interrupted : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "interrupted"; }
};

}  // namespace lamina::cli
