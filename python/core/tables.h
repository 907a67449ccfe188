#pragma once

#include <utility>

#include "lamina/error.h"

namespace lamina::python {

/// Binds a function that works on tables. The library blames their faults on their file, but here
/// they are arguments.
template <class Result, class... Arguments>
auto on_tables(Result (*function)(Arguments...)) {
  return [function](Arguments... arguments) {
    try {
      return function(std::forward<Arguments>(arguments)...);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::file) throw;
      throw Error(ErrorKind::invalid_argument, error.what());
    }
  };
}

}  // namespace lamina::python
