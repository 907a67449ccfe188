#pragma once

// The rules, which docs/diagnosis.md lists with their thresholds.

#include <optional>

#include "diagnosis/evidence.h"

namespace lamina::diagnostics {

using Verdict = std::optional<Finding>;

// On the losses.
Verdict diverged(const Evidence& evidence);
Verdict no_better_than_mean(const Evidence& evidence);
Verdict not_converged(const Evidence& evidence);
Verdict underfitting(const Evidence& evidence);
Verdict overfitting(const Evidence& evidence);
/// Whether the model has learnt next to nothing of its training rows.
bool has_stalled(const Evidence& evidence);
/// That, or whether it has missed a clear pattern in them.
bool fits_poorly(const Evidence& evidence);
/// Whether it would overfit, but for having too few rows to rule out chance.
bool has_doubtful_gap(const Evidence& evidence);

// On the list of layers.
Verdict bounded_output(const Evidence& evidence);
Verdict stacked_linear_layers(const Evidence& evidence);

// On the layers' figures. Good fits often have idle units and uneven gradients, so these speak only
// of an extreme case, or where the model fits poorly.
Verdict dead_relus(const Evidence& evidence);
Verdict saturated_units(const Evidence& evidence);
Verdict vanishing_gradients(const Evidence& evidence);
Verdict exploding_gradients(const Evidence& evidence);

/// As in "relu" and "linear 16".
std::string layer_name(const Layer& layer);
/// As in "layer 2 (relu)".
std::string layer_title(Index position, const Layer& layer);

/// The position of the last layer that is not a Dropout or a Flatten.
Index output_position(const Model& model);

}  // namespace lamina::diagnostics
