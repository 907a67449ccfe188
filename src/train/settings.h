#pragma once

#include "train/checkpoint.h"
#include "train/fit.h"

namespace lamina {

/// With all its settings.
std::string describe_loss(const Loss& loss, Index outputs);

/// All that decides a fit's bits, but for its length and where it runs. Saved checkpoints hold this
/// text, so a setting's name and form must never change.
Settings settings_of(const Job& job, const ModelState& model, const Fit& fit);

}  // namespace lamina
