#pragma once

#include <memory>

#include "backend/engine.h"
#include "backend/executor.h"

namespace lamina {

/// Brings rows within a device's reach: in place where it can read them, otherwise streamed.
class Feeder {
 public:
  explicit Feeder(Executor& executor) : executor_(executor) {}

  /// Copies the data to the device if it fits there beside `spare_bytes`.
  HeldData hold(const DataView& data, Index spare_bytes);

  /// Allocates what feed() will need for a pass, and returns how many batches it can take at once.
  Index prepare(const DataView& data, const Pass& pass);

  /// A cursor at the first of `count` rows, which start at position `first` of the shuffled data.
  Cursor feed(const DataView& data, const Shuffle& shuffle, Index first, Index count);

  [[nodiscard]] bool in_reach(const DataView& data) const;

 private:
  Executor& executor_;
  std::unique_ptr<Conveyor> conveyor_;
  Index conveyor_floats_ = 0;
  Index block_floats_ = 0;  // The size to grow to, settled at the first use.
};

}  // namespace lamina
