#pragma once

#include <optional>

#include "formulas/clock.h"
#include "lamina/metrics.h"
#include "plan/job.h"
#include "train/rows.h"

namespace lamina {

/// The variance that R² needs, where the loss has one and the targets can be read.
std::optional<double> target_variance(const Job& job, const Rows& rows);

/// Throws for totals of bad labels or of no weight.
Metrics metrics_of(const Job& job, const Totals& totals, std::optional<double> variance);

}  // namespace lamina
