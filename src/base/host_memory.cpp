#include "base/host_memory.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/arithmetic.h"
#include "base/fail.h"

namespace lamina {
namespace {

constexpr Index cache_line = 64;
constexpr Index huge_page = Index{2} << 20;

[[noreturn]] void out_of_memory(Index bytes) {
  fail(ErrorKind::out_of_memory, "out of host memory: could not allocate {} bytes", bytes);
}

// Huge pages spare a shuffled epoch one TLB miss for each row that it gathers.
std::shared_ptr<void> map_pages(Index bytes) {
  const auto used = static_cast<std::size_t>(round_up(bytes, huge_page));
  const std::size_t mapped = used + huge_page;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) out_of_memory(bytes);
  void* start = base;
  std::size_t space = mapped;
  std::align(huge_page, used, start, space);
  madvise(start, used, MADV_HUGEPAGE);  // Only advice: small pages work too.
  return {start, [base, mapped](void*) { munmap(base, mapped); }};
}

}  // namespace

std::shared_ptr<void> allocate_host(Index bytes) {
  if (bytes >= huge_page / 2) return map_pages(bytes);
  const auto size = static_cast<std::size_t>(round_up(std::max<Index>(bytes, 1), cache_line));
  void* block = std::aligned_alloc(cache_line, size);
  if (block == nullptr) out_of_memory(bytes);
  std::memset(block, 0, size);
  return {block, std::free};
}

void require_host_memory(Index bytes, std::string_view what) {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return;
  const auto total = static_cast<Index>((machine.totalram + machine.totalswap) * machine.mem_unit);
  if (bytes <= total) return;
  fail(ErrorKind::out_of_memory, "out of host memory: {} need {} bytes, and this machine has {}",
       what, bytes, total);
}

}  // namespace lamina
