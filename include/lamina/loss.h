#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "lamina/export.h"

namespace lamina {

// Losses have PyTorch's definitions, with reduction="mean".

struct MSE {};

struct L1 {};

struct Huber {
  float delta = 1;
};

/// Binary cross-entropy of logits against targets in [0, 1], for any number of outputs.
struct BCEWithLogits {
  std::vector<float> positive_weights = {};  ///< Empty, or one per output.
};

/// Cross-entropy of logits against class indices.
struct CrossEntropy {
  std::vector<float> class_weights = {};  ///< Empty, or one per class.
  float label_smoothing = 0;
};

using Loss = std::variant<MSE, L1, Huber, BCEWithLogits, CrossEntropy>;

/// "mse", "l1", "huber", "bce" or "cross_entropy".
LAMINA_API std::string_view name(const Loss& loss);

/// The loss of that name, with default settings.
LAMINA_API Loss parse_loss(std::string_view name);

/// Whether the loss takes the model's outputs as logits.
inline bool classifies(const Loss& loss) {
  return std::holds_alternative<BCEWithLogits>(loss) || std::holds_alternative<CrossEntropy>(loss);
}

}  // namespace lamina
