#pragma once

#include <cstddef>

namespace lamina::emulator {

/// It is a fault unless the range lies within one block from cudaMalloc.
void require_on_device(const void* start, std::size_t size);

}  // namespace lamina::emulator
