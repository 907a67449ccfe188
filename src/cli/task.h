#pragma once

// What the targets say about the job, for when the options do not.

#include <string>

#include "lamina/lamina.h"

namespace lamina::cli {

/// Whether the last linear layer in the text of --layers is 1 wide.
bool ends_in_one_output(const std::string& text);

/// `task` is "classification", "regression" or empty, and `layers` is the text of --layers.
Loss usual_loss(const Array& targets, const std::string& task, const std::string& layers);

/// How wide the last layer must be for these targets.
Index outputs_for(const Loss& loss, MatrixView targets);

}  // namespace lamina::cli
