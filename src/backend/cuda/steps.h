#pragma once

#include <span>
#include <variant>
#include <vector>

#include "backend/cuda/context.h"
#include "norms.h"
#include "small/small.h"

namespace lamina::cuda {

/// One launch or library call, which may stand for several ops.
using Step = std::variant<Op, FusedProduct, SmallProduct, WeightGradients, Tailed<NormalizeRows>,
                          Tailed<NormalizeColumns>>;

/// The fewest steps that do what the ops do. It may run a product, to try cuBLASLt's kernel for it.
std::vector<Step> steps_for(std::span<const Op> ops, const Context& context);

/// Whether the op needs the results of the products in the background.
bool ends_background(const Op& op);

}  // namespace lamina::cuda
