#pragma once

#include <cstdint>
#include <vector>

#include "lamina/matrix.h"

namespace lamina {

/// 0 to rows - 1 in a random order. std::shuffle gives a different one with each standard library.
std::vector<Index> shuffled_rows(Index rows, std::uint64_t seed);

}  // namespace lamina
