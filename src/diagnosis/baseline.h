#pragma once

#include <string_view>
#include <vector>

#include "lamina/data.h"
#include "lamina/loss.h"

namespace lamina::diagnostics {

/// Outputs that ignore the features.
struct Baseline {
  std::vector<float> outputs;
  std::string_view name;  ///< As in "the mean".
  double train_loss = 0;

  /// The mean of the targets or, under L1 and Huber, their median if that does better. For classes,
  /// the logits of their weighted shares.
  static Baseline of(const Loss& loss, Index width, const DataView& train);

  [[nodiscard]] double loss_on(const Loss& loss, const DataView& data) const;
};

}  // namespace lamina::diagnostics
