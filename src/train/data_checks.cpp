#include "train/data_checks.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/fail.h"
#include "formulas/shuffle.h"

namespace lamina {
namespace {

void check_view(MatrixView view, std::string_view part, std::string_view what) {
  require(view.data != nullptr || view.empty(), "the {} of {} point to nothing", part, what);
  require(view.stride >= view.cols, "the {} of {} have {} columns, but a stride of only {}", part,
          what, view.cols, view.stride);
}

void check_beside(const DataView& data, MatrixView view, std::string_view part,
                  std::string_view what) {
  check_view(view, part, what);
  require(view.rows == data.rows(), "{} has {} rows of features, but {} of {}", what, data.rows(),
          view.rows, part);
  require(view.memory == data.features.memory,
          "the features and the {} of {} must be in the same memory", part, what);
}

/// Calls `refuse(row, col, value)`, which throws, for the first value that `allowed` rejects.
template <class Allowed, class Refuse>
void check_values(MatrixView view, Allowed allowed, Refuse refuse) {
  if (view.memory != Memory::host) return;
  for (Index row = 0; row < view.rows; ++row) {
    for (Index col = 0; col < view.cols; ++col) {
      if (!allowed(view(row, col))) refuse(row, col, view(row, col));
    }
  }
}

/// NaN if any value is. As integers, magnitudes keep their order and the loop vectorises.
float largest_magnitude(MatrixView view) {
  std::int32_t largest = 0;
  for (Index row = 0; row < view.rows && view.memory == Memory::host; ++row) {
    for (Index col = 0; col < view.cols; ++col) {
      largest = std::max(largest, std::bit_cast<std::int32_t>(std::abs(view(row, col))));
    }
  }
  return std::bit_cast<float>(largest);
}

void check_weights(const DataView& data, std::string_view what) {
  check_beside(data, data.weights, "weights", what);
  require(data.weights.cols == 1, "the weights of {} have {} columns, but a row takes one weight",
          what, data.weights.cols);
  check_values(
      data.weights, [](float weight) { return weight >= 0 && std::isfinite(weight); },
      [&](Index row, Index, float weight) {
        fail(ErrorKind::invalid_argument,
             "row {} of {} has weight {}, but a weight must be finite and not negative", row, what,
             weight);
      });
  // Kernels multiply by a weight before they divide by the sum, in float32.
  const float largest = largest_magnitude(data.weights);
  require(largest == 0 || (largest >= 1e-30f && largest <= 1e30f),
          "the largest weight of {} is {}, and must be from 1e-30 to 1e30; only their ratios "
          "matter, so rescale them",
          what, largest);
}

}  // namespace

void check_features(const Job& job, MatrixView features, std::string_view what) {
  check_view(features, "features", what);
  require(features.cols == job.graph.inputs(), "the model takes {} features, but {} has {} columns",
          job.graph.inputs(), what, features.cols);
  require(features.rows >= 0 && features.rows <= max_rows, "{} has {} rows, and the limit is {}",
          what, features.rows, max_rows);
}

void check_matrix(MatrixView view, Index rows, Index cols, std::string_view what) {
  require(view.rows == rows && view.cols == cols, "{} must be {} x {}, not {} x {}", what, rows,
          cols, view.rows, view.cols);
  check_view(view, "values", what);
}

void check_targets(const Job& job, MatrixView targets, std::string_view what) {
  const Index outputs = job.graph.outputs();
  if (std::holds_alternative<CrossEntropy>(job.loss)) {
    require(targets.cols == 1,
            "cross_entropy takes one column of class indices, but the targets of {} have {}", what,
            targets.cols);
    check_values(
        targets, [&](float label) { return is_label(label, outputs); },
        [&](Index row, Index, float label) {
          fail(ErrorKind::invalid_argument,
               "row {} of {} has label {}, but the model has {} outputs, for the classes 0 to {}",
               row, what, label, outputs, outputs - 1);
        });
    return;
  }
  require(targets.cols == outputs,
          "{} needs a target for each of the model's {} outputs, but the targets of {} have {} "
          "column{}",
          name(job.loss), outputs, what, targets.cols, targets.cols == 1 ? "" : "s");
  if (!classifies(job.loss)) return;
  check_values(
      targets, [](float target) { return target >= 0 && target <= 1; },
      [&](Index row, Index, float target) {
        fail(ErrorKind::invalid_argument, "row {} of {} has target {}, but bce takes 0 to 1", row,
             what, target);
      });
}

void check_shapes(const DataView& data, std::string_view what) {
  check_view(data.features, "features", what);
  check_beside(data, data.targets, "targets", what);
  if (data.weights.rows != 0 || data.weights.cols != 0) check_weights(data, what);
}

void check_data(const Job& job, const DataView& data, std::string_view what) {
  require(data.rows() > 0, "{} has no rows", what);
  check_features(job, data.features, what);
  check_shapes(data, what);
  check_targets(job, data.targets, what);
}

float check_finite(const DataView& data, std::string_view what) {
  const auto scan = [&](MatrixView view, std::string_view part) {
    const float largest = largest_magnitude(view);
    if (std::isfinite(largest)) return largest;
    check_values(
        view, [](float value) { return std::isfinite(value); },
        [&](Index row, Index col, float value) {
          fail(ErrorKind::invalid_argument, "row {} of {} holds {} in {} column {}", row, what,
               value, part, col);
        });
    return largest;
  };
  scan(data.targets, "target");
  return scan(data.features, "feature");
}

}  // namespace lamina
