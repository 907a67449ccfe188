#pragma once

#include <cmath>

namespace lamina::data {

/// Whether float32 would leave this range fewer than about 4,000 steps.
inline bool is_crowded(double least, double most) { return 2048 * (most - least) < std::abs(most); }

}  // namespace lamina::data
