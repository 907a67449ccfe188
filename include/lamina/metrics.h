#pragma once

#include <optional>
#include <vector>

#include "lamina/matrix.h"

namespace lamina {

/// Means over rows, in the targets' own units, with each row counted by its weight.
struct Metrics {
  double loss = 0;
  /// For cross-entropy, the share of rows whose largest output is the label. For binary
  /// cross-entropy, the share of outputs on the target's side of one half.
  std::optional<double> accuracy = {};
  /// For the other losses.
  std::optional<double> mse = {};
  /// 1 - mse / variance, both pooled over the outputs. Absent where the targets are constant or in
  /// device memory.
  std::optional<double> r2 = {};
};

struct Epoch {
  Index number = 0;  ///< From 1.
  /// The mean over the epoch's batches as they were trained on, so with dropout.
  Metrics train = {};
  std::optional<Metrics> validation = {};
  double rate = 0;  ///< The learning rate of its last step.
  double seconds = 0;
};

struct History {
  std::vector<Epoch> epochs = {};
  Index steps = 0;
  double seconds = 0;  ///< All of the fit: planning, uploads, steps and validation.
  /// The epoch whose weights the model holds: the best with early stopping, otherwise the last.
  Index kept_epoch = 0;
  Index resumed_epochs = 0;  ///< How many came from a checkpoint. `seconds` leaves them out.
  bool stopped = false;      ///< Whether FitOptions::should_stop ended it.
};

}  // namespace lamina
