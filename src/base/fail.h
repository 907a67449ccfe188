#pragma once

#include <fmt/format.h>

#include <utility>

#include "lamina/error.h"

namespace lamina {

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(kind, fmt::format(message, std::forward<Args>(args)...));
}

/// Refuses the caller's argument. Write the condition so that a NaN makes it false.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) fail(ErrorKind::invalid_argument, message, std::forward<Args>(args)...);
}

}  // namespace lamina
