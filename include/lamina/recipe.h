#pragma once

#include <optional>
#include <vector>

#include "lamina/export.h"
#include "lamina/trainer.h"

namespace lamina {

// Settings that do well on most tables with no tuning, given standardised features and targets.
// `rows` counts the training rows. Later releases may choose better.

LAMINA_API std::vector<Layer> default_layers(Index rows, Index outputs);

/// Cross-entropy, with a little label smoothing where there are over two classes.
LAMINA_API CrossEntropy default_cross_entropy(Index classes);

struct Regimen {
  AdamW optimizer;
  /// A short warm-up, then a cosine, with early stopping. Add the validation data, or set the
  /// patience to 0.
  FitOptions fit;
};

/// A batch size or a count of epochs that is given is kept, and the rest follows from it.
LAMINA_API Regimen default_regimen(const Model& model, Index rows,
                                   std::optional<Index> batch_size = {},
                                   std::optional<Index> epochs = {});

}  // namespace lamina
