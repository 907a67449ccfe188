#include "inputs.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lamina::cli {
namespace {

const char* const scale_note = "bytes";
const char* const divided = "divided by 255";
const char* const undivided = "as they are";

/// Zeros and ones alone could be on either scale.
bool holds_bytes(const Matrix& values) {
  const auto is_byte = [](float x) {
    return x >= 0 && x <= 255 && x == static_cast<float>(static_cast<int>(x));
  };
  return std::ranges::all_of(values.values(), is_byte) &&
         std::ranges::any_of(values.values(), [](float x) { return x > 1; });
}

}  // namespace

void note_byte_scale(Model& model, const Array& features) {
  if (features.pixels) {
    model.notes()[scale_note] = divided;
  } else if (holds_bytes(features.values)) {
    model.notes()[scale_note] = undivided;
  }
}

Matrix features_for(const Model& model, const std::string& path) {
  Array features = read_features(path);
  const auto note = model.notes().find(scale_note);
  const std::string wanted = note == model.notes().end() ? "" : note->second;
  if (wanted == divided && !features.pixels && holds_bytes(features.values)) {
    for (float& value : features.values.values()) value /= 255;
  } else if (wanted == undivided && features.pixels) {
    for (float& value : features.values.values()) value = std::round(255 * value);
  }
  return std::move(features.values);
}

bool is_one_hot(const Matrix& targets) {
  for (Index row = 0; row < targets.rows(); ++row) {
    const auto values = targets.values().subspan(row * targets.cols(), targets.cols());
    if (std::ranges::count(values, 1) != 1 || std::ranges::count(values, 0) != targets.cols() - 1)
      return false;
  }
  return targets.cols() > 1;
}

Matrix targets_for(const Loss& loss, Matrix targets) {
  if (!std::holds_alternative<CrossEntropy>(loss) || !is_one_hot(targets)) return targets;
  Matrix labels(targets.rows(), 1);
  for (Index row = 0; row < targets.rows(); ++row) {
    const float* first = &targets(row, 0);
    labels(row, 0) = static_cast<float>(std::find(first, first + targets.cols(), 1) - first);
  }
  return labels;
}

Matrix weights_from(const std::string& path) {
  return path.empty() ? Matrix() : read_targets(path).values;
}

}  // namespace lamina::cli
