#pragma once

#include <memory>

#include "base/interface.h"
#include "lamina/matrix.h"

namespace lamina {

/// A device's memory, as the host gets at it.
class Storage : public Interface {
 public:
  /// Zeroed, and aligned for any kernel that will use it. It must not outlive this object.
  [[nodiscard]] virtual std::shared_ptr<void> allocate(Index bytes) = 0;
  virtual void clear(void* destination, Index bytes) = 0;
  /// The source may be reused at once. A small write never waits for the device.
  virtual void write(void* destination, const void* source, Index bytes) = 0;
  /// Waits for all earlier work.
  virtual void read(void* destination, const void* source, Index bytes) = 0;
};

}  // namespace lamina
