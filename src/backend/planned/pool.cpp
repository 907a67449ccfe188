#include "backend/planned/pool.h"

#include <algorithm>
#include <cstddef>

#include "base/arithmetic.h"
#include "base/host_memory.h"

namespace lamina {

std::shared_ptr<void> Pool::allocate(Index bytes) {
  constexpr Index alignment = 64;
  constexpr Index first_chunk = Index{64} << 10;
  constexpr Index largest_chunk = Index{8} << 20;
  bytes = round_up(bytes, alignment);
  if (newest_ == nullptr || newest_->used + bytes >= newest_->size) {
    const Index usual = newest_ ? std::min(2 * newest_->size, largest_chunk) : first_chunk;
    const Index size = std::max(bytes, usual);
    const Chunk chunk = {device_.allocate(size), allocate_host(size), size};
    newest_ = &(chunks_[chunk.memory.get()] = chunk);
  }
  void* start = static_cast<std::byte*>(newest_->memory.get()) + newest_->used;
  newest_->used += bytes;
  return {std::shared_ptr<void>(), start};
}

std::byte* Pool::mirror_of(const void* address) const {
  const auto& [start, chunk] = *std::prev(chunks_.upper_bound(address));
  return static_cast<std::byte*>(chunk.mirror.get()) +
         (static_cast<const std::byte*>(address) - static_cast<const std::byte*>(start));
}

void Pool::clear(void* destination, Index bytes) {
  std::fill_n(mirror_of(destination), bytes, std::byte{});
}

void Pool::write(void* destination, const void* source, Index bytes) {
  std::copy_n(static_cast<const std::byte*>(source), bytes, mirror_of(destination));
}

void Pool::read(void* destination, const void* source, Index bytes) {
  std::copy_n(mirror_of(source), bytes, static_cast<std::byte*>(destination));
}

void Pool::upload() {
  for (const auto& [start, chunk] : chunks_)
    device_.write(chunk.memory.get(), chunk.mirror.get(), chunk.used);
}

void Pool::download() {
  for (const auto& [start, chunk] : chunks_) device_.read(chunk.mirror.get(), start, chunk.used);
}

}  // namespace lamina
