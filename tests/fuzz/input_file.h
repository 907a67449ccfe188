#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <string>

namespace lamina::testing {

/// A file in memory that holds just these bytes, until the next call.
inline std::filesystem::path file_of(std::span<const std::uint8_t> bytes) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace lamina::testing
