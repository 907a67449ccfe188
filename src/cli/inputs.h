#pragma once

// Reading rows for a model, so that the same data means the same whichever way it was saved.

#include <string>

#include "lamina/lamina.h"

namespace lamina::cli {

/// Notes in the model whether it learns from bytes that were divided by 255, or from bytes as they
/// are, so that features_for() can match later files to that.
void note_byte_scale(Model& model, const Array& features);

Matrix features_for(const Model& model, const std::string& path);

/// Whether there are several columns, and each row is all 0 but for one 1.
bool is_one_hot(const Matrix& targets);

/// For cross-entropy, turns one-hot rows into class indices.
Matrix targets_for(const Loss& loss, Matrix targets);

/// Empty for an empty path.
Matrix weights_from(const std::string& path);

}  // namespace lamina::cli
