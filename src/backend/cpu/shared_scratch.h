#pragma once

#include <algorithm>
#include <memory>

#include "base/host_memory.h"

namespace lamina::cpu {

/// Working memory for the length of one op, which all of an executor's routines can share.
class SharedScratch {
 public:
  /// Earlier callers keep a smaller block alive for as long as they need it.
  std::shared_ptr<void> at_least(Index bytes) {
    if (bytes > bytes_ || !block_) {
      bytes_ = std::max(bytes, bytes_ + bytes_ / 2);
      block_ = allocate_host(bytes_);
    }
    return block_;
  }

 private:
  std::shared_ptr<void> block_;
  Index bytes_ = 0;
};

}  // namespace lamina::cpu
