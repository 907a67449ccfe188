#pragma once

#include <cmath>

#include "formulas/clock.h"
#include "lamina/schedule.h"

namespace lamina {

/// Follows a schedule through one fit. The device takes care of what changes from step to step;
/// this decides what changes between epochs.
class Scheduler {
 public:
  /// `start` has the rate, the first step and the warm-up.
  Scheduler(const Schedule& schedule, const RatePlan& start, Index total_steps);

  [[nodiscard]] const RatePlan& plan() const { return plan_; }

  /// Returns whether the plan has changed. Epochs count from 1.
  bool end_epoch(Index epoch, double loss);

 private:
  Schedule schedule_;
  RatePlan plan_;
  double best_loss_ = INFINITY;
  Index bad_epochs_ = 0;
};

}  // namespace lamina
