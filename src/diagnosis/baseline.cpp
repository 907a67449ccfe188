#include "diagnosis/baseline.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "base/arithmetic.h"
#include "base/overloaded.h"
#include "lamina/predictor.h"
#include "plan/job.h"

namespace lamina::diagnostics {
namespace {

constexpr double never = 1e-7;  // The share of a class that no row has.

std::vector<float> means(const DataView& data) {
  return standard_scaling(data.targets, data.weights).mean;
}

std::vector<float> medians(MatrixView targets) {
  constexpr Index most = 4096;
  const Index step = ceil_div(targets.rows, most);
  std::vector<float> result;
  std::vector<float> column;
  for (Index col = 0; col < targets.cols; ++col) {
    column.clear();
    for (Index row = 0; row < targets.rows; row += step) column.push_back(targets(row, col));
    const auto middle = column.begin() + std::ssize(column) / 2;
    std::ranges::nth_element(column, middle);
    result.push_back(*middle);
  }
  return result;
}

std::vector<float> odds(const BCEWithLogits& loss, const DataView& data) {
  std::vector<float> logits = means(data);
  for (auto [col, logit] : std::views::enumerate(logits)) {
    const double weight = loss.positive_weights.empty() ? 1 : loss.positive_weights[col];
    logit = std::log(std::max(weight * logit, never) / std::max(1.0 - logit, never));
  }
  return logits;
}

std::vector<float> shares(const CrossEntropy& loss, Index classes, const DataView& data) {
  std::vector<double> counts(classes);
  for (Index row = 0; row < data.rows(); ++row)
    counts[std::lround(data.targets(row, 0))] += data.weights.empty() ? 1 : data.weights(row, 0);
  const double total = std::reduce(counts.begin(), counts.end());
  std::vector<float> logits;
  for (const auto [label, count] : std::views::enumerate(counts)) {
    const double weight = loss.class_weights.empty() ? 1 : loss.class_weights[label];
    const double share = std::lerp(count / total, 1.0 / classes, double{loss.label_smoothing});
    logits.push_back(std::log(std::max(weight * share, never)));
  }
  return logits;
}

}  // namespace

Baseline Baseline::of(const Loss& loss, Index width, const DataView& train) {
  const auto scored = [&](std::vector<float> outputs, std::string_view name) {
    Baseline baseline = {std::move(outputs), name};
    baseline.train_loss = baseline.loss_on(loss, train);
    return baseline;
  };
  constexpr std::string_view of_classes = "the class frequencies";
  return match(
      loss, [&](const MSE&) { return scored(means(train), "the mean"); },
      [&](const BCEWithLogits& bce) { return scored(odds(bce, train), of_classes); },
      [&](const CrossEntropy& entropy) {
        return scored(shares(entropy, width, train), of_classes);
      },
      [&](const auto&) {
        return std::ranges::min(
            {scored(means(train), "the mean"), scored(medians(train.targets), "the median")}, {},
            &Baseline::train_loss);
      });
}

double Baseline::loss_on(const Loss& loss, const DataView& data) const {
  Model model = sequential(1, {Linear{std::ssize(outputs)}});
  model.set_tensor("0.weight", std::vector<float>(outputs.size()));
  model.set_tensor("0.bias", outputs);
  MatrixView any_feature = data.targets;
  any_feature.cols = 1;
  return Predictor(model, {.device = Device::cpu(1), .loss = loss})
      .evaluate({any_feature, data.targets, data.weights})
      .loss;
}

}  // namespace lamina::diagnostics
