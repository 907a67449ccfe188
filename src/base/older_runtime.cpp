// Two functions that GCC's code calls and libstdc++ 12 lacks; see cmake/runtime.cmake. The static
// library's own would bring along a second std::cout and a second terminate handler.

#include <cxxabi.h>

#include <exception>
#include <ios>

namespace lamina {

// NOLINTBEGIN(misc-use-internal-linkage): other units call them by their second names.

/// <iostream> names this to demand a library that sets up std::cout as it loads.
void demand_standard_streams() __asm__("_ZSt21ios_base_library_initv");

/// Runs when an exception meets a noexcept.
[[noreturn]] void terminate_for(void* exception) noexcept __asm__("__cxa_call_terminate");

// NOLINTEND(misc-use-internal-linkage)

namespace {

// Older libraries leave that to each user of the streams.
const std::ios_base::Init standard_streams;  // NOLINT(bugprone-throwing-static-initialization)

}  // namespace

void demand_standard_streams() {}

void terminate_for(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

}  // namespace lamina
