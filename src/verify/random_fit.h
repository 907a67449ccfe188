#pragma once

// Whole fits of random graphs with random settings, through the public API.

#include <cstdint>

#include "formulas/rules.h"
#include "lamina/device.h"
#include "lamina/loss.h"
#include "lamina/optimizer.h"
#include "verify/dice.h"
#include "verify/outcome.h"

namespace lamina::checks {

Loss random_loss(Dice& dice, LossKind kind, Index outputs);

/// `which` is the position in the Optimizer variant.
Optimizer random_optimizer(Dice& dice, Index which);

/// Draws a fit that the path can take, and runs it on the reference and twice on the device. The
/// device's two runs must be bit-identical, and its losses, weights and predictions near the
/// reference's.
///
/// How near depends on the fit: rounding can flip a ReLU, and a norm can magnify it. So the
/// reference also runs from weights and data that are nudged by the precision's rounding error, and
/// the limit follows from how far that moves the results. A fit that moves too far is drawn again.
Outcome check_random_fit(const Device& device, Precision precision, Path path, std::uint64_t seed);

}  // namespace lamina::checks
