#pragma once

// The way of one fit through its epochs, and every decision taken between them. The fit loop
// follows it on the host, and the resident kernels follow it by themselves.

#include <cfloat>

#include "formulas/clock.h"

namespace lamina {

/// One trip through a data set: every batch but the last has `batch_rows`.
struct Pass {
  Index batch_rows = 0;
  Index batches = 1;
  Index last_rows = batch_rows;
  Shuffle shuffle = {};

  [[nodiscard]] LAMINA_ANYWHERE Index rows_in(Index batch) const {
    return batch + 1 == batches ? last_rows : batch_rows;
  }
};

/// What an epoch leaves for the history.
struct EpochRecord {
  Totals train;
  Totals validation;
  double rate = 0;  ///< Of its last step.
};

/// The part of a schedule that acts between epochs, by multiplying the rate by `factor`.
struct RateCuts {
  double factor = 1;
  Index period = 0;     ///< In epochs. 0: never.
  Index patience = -1;  ///< Cuts on a plateau longer than this. Negative: never.
  double threshold = 0;
  double lowest_loss = DBL_MAX;
  Index bad_epochs = 0;

  /// Whether a cut is due after an epoch, counted from 1.
  LAMINA_ANYWHERE bool are_due(Index epoch, double loss) {
    if (patience < 0) return period > 0 && epoch % period == 0;
    const bool better = loss < lowest_loss * (1 - threshold);
    if (better) lowest_loss = loss;
    bad_epochs = better ? 0 : bad_epochs + 1;
    if (bad_epochs <= patience) return false;
    bad_epochs = 0;
    return true;
  }
};

struct Course {
  Index epochs = 0;
  Pass pass;  ///< With the shuffle of the current epoch.
  bool validates = false;
  Index patience = 0;  ///< See FitOptions.
  RateCuts cuts;

  bool is_over = false;
  Index epoch = 0;       ///< How many have ended.
  Index best_epoch = 0;  ///< Counted from 1, and only with patience.
  double best_loss = 0;

  /// Whether the weights, as the last epoch left them, are the ones to keep so far.
  [[nodiscard]] LAMINA_ANYWHERE bool is_at_best() const { return epoch > 0 && best_epoch == epoch; }

  [[nodiscard]] LAMINA_ANYWHERE bool has_run_out() const {
    return epoch >= epochs || (patience > 0 && epoch - best_epoch >= patience);
  }

  /// Returns whether it has changed the plan. An unsound epoch ends the fit.
  LAMINA_ANYWHERE bool end_epoch(const Totals& train, const Totals& validation, RatePlan& plan) {
    ++epoch;
    pass.shuffle.next_epoch();
    is_over = !train.is_sound() || (validates && !validation.is_sound());
    if (is_over) return false;

    const double loss = validates ? validation.mean_loss() : train.mean_loss();
    if (patience > 0 && (best_epoch == 0 || loss < best_loss)) {
      best_epoch = epoch;
      best_loss = loss;
    }
    is_over = has_run_out();
    if (!cuts.are_due(epoch, loss)) return false;
    plan.peak *= cuts.factor;
    return true;
  }
};

}  // namespace lamina
