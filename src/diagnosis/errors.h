#pragma once

// What a model's errors on single rows show.

#include "lamina/data.h"
#include "lamina/loss.h"

namespace lamina::diagnostics {

/// The standard error of a mean loss over `rows` rows, as a share of it, from a sample of them.
double relative_error(const Loss& loss, MatrixView outputs, const DataView& sample, Index rows);

/// Errors that are noise owe nothing to those of rows with like features. So what the neighbours'
/// errors predict is a pattern that the model has missed, however noisy the data.
struct Pattern {
  Index rows = 0;          ///< That were compared.
  double of_error = 0;     ///< The share of the model's error that neighbours predict.
  double of_baseline = 0;  ///< That error, as a share of the baseline's.
};

/// A row's error is the loss's slope for its outputs, so it follows weights and smoothing.
Pattern missed_pattern(const Loss& loss, MatrixView outputs, std::span<const float> baseline,
                       const DataView& sample);

}  // namespace lamina::diagnostics
