#pragma once

// What becomes of a step's gradients, on any path: their scale, their sum and the update.

#include "plan/planner.h"

namespace lamina {

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): a View does not say if it is only read.
inline View row_at(const float* values, Index count = 1) {
  return {const_cast<float*>(values), 1, count};
}

/// In fp16 a backward pass starts from the gradient of a sum instead of a mean; see Clock.
float mean_to_sum(const Job& job, Index rows);

/// For Dials::loss_factor, so that Task::accumulate finds the gradient of `share` times the loss.
float loss_factor_for(const Job& job, Index rows, double share);

/// Moves a part's gradients to Addresses::gradients, if they are not there as Task::update wants
/// them: in fp16, those of the loss times the clock's loss scale.
std::vector<Op> collection_for(const Job& job, const Target& target, const Layout& layout,
                               const Addresses& addresses, const Request& request);

/// Where a step adds up the loss of this rank's rows.
Totals* training_totals_for(const Addresses& addresses, const Share& share);

/// Sums the ranks' gradients, if there are several, inspects them, if need be, and updates.
void end_step(Program& program, const Job& job, const Target& target, const Layout& layout,
              const Addresses& addresses, const Request& request);

/// Has no clock where the job needs no inspection.
InspectGradients inspection_for(const Job& job, const Layout& layout, const Addresses& addresses,
                                Index rows);
Update update_for(const Job& job, const Target& target, const Layout& layout,
                  const Addresses& addresses, Index rows);

}  // namespace lamina
