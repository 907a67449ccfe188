#include "emulator/allocation.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "emulator/device.h"
#include "emulator/fault.h"

// Null unless the process has AddressSanitizer.
extern "C" [[gnu::weak]] void __asan_poison_memory_region(const volatile void*, std::size_t);
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, std::size_t);

namespace lamina::emulator {
namespace {

constexpr Index alignment = 256;
constexpr std::size_t guard_bytes = 1 << 20;

std::span<std::byte> map_between_guards(std::size_t size) {
  void* start =
      mmap(nullptr, size + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fault("the host is out of address space");
  const std::span pages(static_cast<std::byte*>(start) + guard_bytes, size);
  if (mprotect(pages.data(), size, PROT_READ | PROT_WRITE) != 0) fault("the host is out of memory");
  madvise(pages.data(), size, MADV_HUGEPAGE);  // Or poisoning spends its time in page faults.
  return pages;
}

std::array<std::span<std::byte>, 2> bands(std::span<std::byte> pages, std::span<std::byte> bytes) {
  const std::size_t offset = bytes.data() - pages.data();
  return {pages.first(offset), pages.subspan(offset + bytes.size())};
}

}  // namespace

Allocation::Allocation(std::size_t size) {
  const Index aligned = round_up(std::max<Index>(size, 1), alignment);
  pages_ = map_between_guards(round_up(aligned, getpagesize()));
  bytes_ = pages_.last(aligned).first(size);
  std::memset(pages_.data(), static_cast<int>(poison), pages_.size());
  for (const std::span band : bands(pages_, bytes_)) {
    if (__asan_poison_memory_region) __asan_poison_memory_region(band.data(), band.size());
  }
}

Allocation::~Allocation() {
  for (const std::span band : bands(pages_, bytes_)) {
    if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(band.data(), band.size());
    const auto written = std::ranges::find_if(band, [](std::byte byte) { return byte != poison; });
    if (written == band.end()) continue;
    fault(fmt::format("a write to byte {} of an allocation of {} bytes", &*written - bytes_.data(),
                      bytes_.size()));
  }
  munmap(pages_.data() - guard_bytes, pages_.size() + 2 * guard_bytes);
}

}  // namespace lamina::emulator
