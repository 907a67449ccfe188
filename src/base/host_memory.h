#pragma once

#include <memory>

#include "lamina/matrix.h"

namespace lamina {

/// Zeroed host memory, aligned to a cache line. Large blocks get huge pages and cost nothing until
/// they are touched. Throws an out_of_memory Error that gives the size.
std::shared_ptr<void> allocate_host(Index bytes);

}  // namespace lamina
