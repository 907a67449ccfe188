#pragma once

#include <cstddef>
#include <span>

namespace lamina::emulator {

/// All the __shared__ variables of the binary that holds `variable`. They are thread_local, and
/// nothing else there is, so the linker has gathered them into one segment that can be poisoned,
/// saved and restored whole. A section attribute would not do: GCC ignores it in templates.
std::span<std::byte> shared_memory_around(const void* variable);

}  // namespace lamina::emulator
