#include "support/allocations.h"

#include <cstdlib>
#include <new>

#include "lamina/export.h"

namespace {

thread_local lamina::Index count = 0;

}  // namespace

lamina::Index lamina::testing::allocations() { return count; }

// NOLINTBEGIN(cppcoreguidelines-no-malloc,readability-inconsistent-declaration-parameter-name)
LAMINA_API void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++count;
  return std::malloc(bytes);
}

LAMINA_API void* operator new(std::size_t bytes) {
  if (void* block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc();
}

LAMINA_API void operator delete(void* block) noexcept { std::free(block); }
LAMINA_API void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }
// NOLINTEND(cppcoreguidelines-no-malloc,readability-inconsistent-declaration-parameter-name)
