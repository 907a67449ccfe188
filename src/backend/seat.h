#pragma once

#include "lamina/device.h"
#include "ranks/ranks.h"

namespace lamina {

/// A process's place among the ranks that share its machine.
struct Seat {
  int place = 0;  ///< Among the ranks that see the same GPUs, of which there are `sharers`.
  int sharers = 1;
  int threads = 0;  ///< That every rank can have without crowding another. 0: all there are.

  [[nodiscard]] Device limit(Device device) const {
    if (device.threads == 0) device.threads = threads;
    return device;
  }
};

/// Every rank must call it.
Seat take_seat(const Ranks& ranks);

}  // namespace lamina
