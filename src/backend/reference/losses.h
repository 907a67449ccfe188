#pragma once

#include "backend/reference/table.h"
#include "formulas/clock.h"
#include "lamina/loss.h"

namespace lamina::reference {

struct LossResult {
  Totals totals;
  Table gradient;  ///< Of totals.loss / totals.divisor, with respect to the outputs.
};

/// Turns a gradient for outputs in their own units into the one that trains a network whose targets
/// were divided by `deviations`, which is a row or empty.
Table in_scaled_units(const Loss& loss, const Table& gradient, const Table& deviations);

/// `row_weights` is one column, or empty.
LossResult compute_loss(const Loss& loss, const Table& outputs, const Table& targets,
                        const Table& row_weights);

}  // namespace lamina::reference
