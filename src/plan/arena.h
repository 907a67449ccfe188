#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>

#include "plan/ops.h"

namespace lamina {

/// A matrix in the arena. Its space is reused once the last copy of the handle is gone, so a
/// buffer's lifetime in the planned step is its handle's lifetime in the planner.
using Buffer = std::shared_ptr<const View>;

/// Hands out one block of device memory at planning time. It never touches that memory.
class Arena {
 public:
  static constexpr Index alignment = 256;

  /// With a null base it only measures: addresses are distinct, but not real.
  explicit Arena(void* base)
      : base_(base != nullptr ? reinterpret_cast<std::uintptr_t>(base) : alignment) {}

  Buffer allocate(Index rows, Index cols, Index stride, Element element) {
    const Index bytes = round_up(rows * stride * size_of(element), alignment);
    Index offset = 0;
    for (const auto& [start, end] : taken_) {
      if (start - offset >= bytes) break;
      offset = end;
    }
    taken_[offset] = offset + bytes;
    peak_ = std::max(peak_, offset + bytes);

    void* data = reinterpret_cast<void*>(base_ + offset);  // NOLINT(performance-no-int-to-ptr)
    return {new View{data, rows, cols, stride, stride, element}, [this, offset](const View* view) {
              taken_.erase(offset);
              delete view;
            }};
  }

  [[nodiscard]] Index peak_bytes() const { return peak_; }

 private:
  std::uintptr_t base_;
  std::map<Index, Index> taken_;  // From start to end.
  Index peak_ = 0;
};

}  // namespace lamina
