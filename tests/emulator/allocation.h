#pragma once

#include <cstddef>
#include <span>

namespace lamina::emulator {

/// Poisoned memory that ends as near to an inaccessible page as CUDA's alignment lets it:
///
///     | guard | band | bytes | band | guard |
///
/// Touching a guard crashes. The bands fill out the pages: reading one gives NaN, and a write is
/// found when the memory is freed. AddressSanitizer, if it is there, reports either at once.
class Allocation {
 public:
  explicit Allocation(std::size_t size);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> pages_;
  std::span<std::byte> bytes_;
};

}  // namespace lamina::emulator
