#pragma once

#include <optional>
#include <vector>

#include "lamina/export.h"
#include "lamina/loss.h"
#include "lamina/matrix.h"

namespace lamina {

// Scores of a model's outputs, in host memory, with scikit-learn's definitions. Each row counts by
// its weight; the loss's own class weights and smoothing play no part.

struct ClassScores {
  double accuracy = 0;
  double log_loss = 0;
  /// Of class 1 if there are two, and otherwise the mean over the classes, each against the rest.
  /// Classes that are in no row, or in all, are left out. A tie counts half.
  std::optional<double> auc = {};
  /// Of class 1 if there are two, and otherwise the mean over those that occur or are predicted.
  std::optional<double> f1 = {};
  /// [true class][predicted class]. Empty for over 1,024 classes, or several independent outputs.
  std::vector<std::vector<double>> confusion = {};
};

struct ValueScores {
  double mse = 0;
  double mae = 0;
  std::optional<double> r2 = {};  ///< As in Metrics.
};

/// `logits` mean what they do to the loss. Under binary cross-entropy each output is a problem of
/// two classes, where a target over one half is class 1, and the scores are their means.
LAMINA_API ClassScores score_classes(const Loss& loss, MatrixView logits, MatrixView targets,
                                     MatrixView weights = {});

LAMINA_API ValueScores score_values(MatrixView estimates, MatrixView targets,
                                    MatrixView weights = {});

}  // namespace lamina
