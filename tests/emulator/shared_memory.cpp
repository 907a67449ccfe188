#include "emulator/shared_memory.h"

#include <link.h>

#include "emulator/fault.h"

namespace lamina::emulator {
namespace {

struct Search {
  const void* variable;
  std::span<std::byte> segment = {};
};

std::span<std::byte> thread_locals_of(const dl_phdr_info& binary) {
  for (const auto& segment : std::span(binary.dlpi_phdr, binary.dlpi_phnum)) {
    if (segment.p_type == PT_TLS && binary.dlpi_tls_data != nullptr)
      return {static_cast<std::byte*>(binary.dlpi_tls_data), segment.p_memsz};
  }
  return {};
}

int look_in(dl_phdr_info* binary, std::size_t, void* state) {
  auto& [variable, segment] = *static_cast<Search*>(state);
  segment = thread_locals_of(*binary);
  return static_cast<int>(segment.data() <= variable && variable < segment.data() + segment.size());
}

}  // namespace

std::span<std::byte> shared_memory_around(const void* variable) {
  Search search = {variable};
  if (dl_iterate_phdr(look_in, &search) == 0) fault("the kernels' shared memory was not found");
  return search.segment;
}

}  // namespace lamina::emulator
