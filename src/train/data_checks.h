#pragma once

// Refusals of data that does not suit a job. `what` names the data in the message.

#include <string_view>

#include "lamina/data.h"
#include "plan/job.h"

namespace lamina {

void check_features(const Job& job, MatrixView features, std::string_view what);

/// That a view, or a span that will be written, is sound and has this shape.
void check_matrix(MatrixView view, Index rows, Index cols, std::string_view what);

void check_targets(const Job& job, MatrixView targets, std::string_view what);

/// That the parts agree with each other and, in host memory, that the weights are sound.
void check_shapes(const DataView& data, std::string_view what);

/// Shapes and, in host memory, labels and weights.
void check_data(const Job& job, const DataView& data, std::string_view what);

/// Names the first feature or target that is not finite, and otherwise returns the largest
/// feature's magnitude. It reads all the data, so it is kept for when a loss has come out wrong.
float check_finite(const DataView& data, std::string_view what);

}  // namespace lamina
