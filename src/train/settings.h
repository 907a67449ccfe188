#pragma once

#include "train/checkpoint.h"
#include "train/fit.h"

namespace lamina {

/// A checksum of the values in host memory.
std::string checksum_of(const DataView& data);
std::string checksum_of(const Weights& weights);

/// With all its settings.
std::string describe_loss(const Loss& loss, Index outputs);

/// All that decides a fit's bits, but for its length and where it runs. Saved checkpoints hold this
/// text, so a setting's name and form must never change.
Settings settings_of(const Fit& fit);
/// Those of them that hold for any fit or step.
Settings settings_of(const Job& job, const ModelState& model);

}  // namespace lamina
