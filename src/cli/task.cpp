#include "task.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "common.h"
#include "inputs.h"

namespace lamina::cli {
namespace {

constexpr float most_guessed_classes = 1000;

bool is_binary(const Matrix& targets) {
  return std::ranges::all_of(targets.values(),
                             [](float value) { return value == 0 || value == 1; });
}

/// Whole numbers from 0 up that repeat: a few small ones or, stored as integers, many with no gaps.
bool looks_like_labels(const Array& targets) {
  constexpr std::size_t few = 20;
  constexpr float small = 32;
  std::set<float> distinct;
  for (const float value : targets.values.values()) {
    if (value != std::floor(value) || std::abs(value) >= most_guessed_classes) return false;
    distinct.insert(value);
  }
  if (distinct == std::set<float>{-1, 1}) {
    refuse("the targets are -1 and 1: make them 0 and 1 to classify, or pass --task regression");
  }
  if (distinct.empty() || *distinct.begin() < 0 || 2 * std::ssize(distinct) > targets.values.rows())
    return false;
  const float largest = *distinct.rbegin();
  return (distinct.size() <= few && largest < small) ||
         (targets.integral && static_cast<float>(distinct.size()) >= largest);
}

}  // namespace

bool ends_in_one_output(const std::string& text) {
  Index width = 0;
  for (const Layer& layer : parse_layers(text, 2)) {
    if (const auto* linear = std::get_if<Linear>(&layer)) width = linear->width;
  }
  return width == 1;
}

Loss usual_loss(const Array& targets, const std::string& task, const std::string& layers) {
  if (task != "regression" && is_one_hot(targets.values)) return CrossEntropy{};
  if (task == "regression") return MSE{};
  const bool asked = task == "classification";
  if (targets.values.cols() > 1 || ends_in_one_output(layers)) {
    return asked || is_binary(targets.values) ? Loss(BCEWithLogits{}) : MSE{};
  }
  return asked || is_binary(targets.values) || looks_like_labels(targets) ? Loss(CrossEntropy{})
                                                                          : MSE{};
}

Index outputs_for(const Loss& loss, MatrixView targets) {
  if (!std::holds_alternative<CrossEntropy>(loss) || targets.cols > 1) return targets.cols;
  // Labels that name no class are left for the trainer to refuse by row.
  constexpr float most_classes = 1 << 20;
  float largest = 1;
  for (Index row = 0; row < targets.rows && targets.cols > 0; ++row) {
    if (targets(row, 0) < most_classes) largest = std::max(largest, targets(row, 0));
  }
  return static_cast<Index>(largest) + 1;
}

}  // namespace lamina::cli
