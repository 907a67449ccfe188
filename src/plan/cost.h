#pragma once

#include <span>

#include "plan/ops.h"

namespace lamina {

/// The least work that an op takes.
struct Cost {
  double flops = 0;  ///< Of matrix products only.
  double bytes = 0;  ///< Each operand read once and each result written once.
};

Cost cost_of(const Op& op);
Cost cost_of(std::span<const Op> ops);

}  // namespace lamina
