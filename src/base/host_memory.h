#pragma once

#include <memory>
#include <string_view>

#include "lamina/matrix.h"

namespace lamina {

/// Zeroed host memory, aligned to a cache line. Large blocks get huge pages and cost nothing until
/// they are touched. Throws an out_of_memory Error that gives the size.
std::shared_ptr<void> allocate_host(Index bytes);

/// Refuses at once a need that passes this machine's memory and swap together. The system would
/// grant it piece by piece, and then kill the process.
void require_host_memory(Index bytes, std::string_view what);

}  // namespace lamina
