#pragma once

#include <map>
#include <memory>

#include "backend/storage.h"

namespace lamina {

/// Memory for many small things on a device, which cross to it and back in a few large copies.
/// Reads and writes go to a mirror on the host. Nothing is freed before the pool is.
class Pool final : public Storage {
 public:
  explicit Pool(Storage& device) : device_(device) {}

  [[nodiscard]] std::shared_ptr<void> allocate(Index bytes) override;
  void clear(void* destination, Index bytes) override;
  void write(void* destination, const void* source, Index bytes) override;
  void read(void* destination, const void* source, Index bytes) override;

  void upload();
  void download();

 private:
  struct Chunk {
    std::shared_ptr<void> memory;
    std::shared_ptr<void> mirror;
    Index size = 0;
    Index used = 0;
  };

  [[nodiscard]] std::byte* mirror_of(const void* address) const;

  Storage& device_;
  std::map<const void*, Chunk> chunks_;  // By their place on the device.
  Chunk* newest_ = nullptr;
};

}  // namespace lamina
