#pragma once

#include "lamina/matrix.h"

namespace lamina::testing {

/// How often this thread has called operator new.
Index allocations();

}  // namespace lamina::testing
