#pragma once

// What the losses of a fit's epochs show. Each figure is the median of a run of epochs.

#include <optional>

#include "lamina/metrics.h"

namespace lamina::diagnostics {

/// How a loss moved as a fit ended: over its last three tenths, or its last three epochs.
struct Ending {
  Index epochs = 0;  ///< In each of the three runs.
  double earlier = 0;
  double before = 0;
  double last = 0;
  double noise = 0;  ///< The fall that chance alone could give.

  [[nodiscard]] double fall() const { return before - last; }
};

/// Where the validation loss was lowest, and where it stood for the weights that were kept.
struct Relapse {
  Index best_epoch = 0;
  double best = 0;
  double kept = 0;
  double train_at_best = 0;
  double train_kept = 0;
};

/// A training loss, and the validation loss of the same weights.
struct Gap {
  double train = 0;
  double validation = 0;
};

struct Trend {
  // Absent with under two epochs.
  std::optional<Ending> train;
  std::optional<Ending> validation;
  std::optional<Relapse> relapse;
  /// Whether early stopping kept weights from before the last tenth.
  bool went_back = false;
  /// If so, where the losses stood at the end.
  std::optional<Gap> overrun;

  static bool goes_back(Index kept, Index epochs) { return epochs - kept > epochs / 10; }
  static Trend of(const History& history);
};

}  // namespace lamina::diagnostics
