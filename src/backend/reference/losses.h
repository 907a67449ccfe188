#pragma once

#include "backend/reference/table.h"
#include "formulas/clock.h"
#include "lamina/loss.h"

namespace lamina::reference {

struct LossResult {
  Totals totals;
  Table gradient;  ///< Of totals.loss / totals.divisor, with respect to the outputs.
};

/// `row_weights` is one column, or empty.
LossResult compute_loss(const Loss& loss, const Table& outputs, const Table& targets,
                        const Table& row_weights);

}  // namespace lamina::reference
