#include "backend/reference/losses.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/overloaded.h"

namespace lamina::reference {
namespace {

struct Term {
  double loss;
  double slope;
  double score;
};

double weight_of(const std::vector<float>& weights, Index col) {
  return weights.empty() ? 1 : weights[col];
}

double sign(double x) { return x == 0 ? 0 : x / std::abs(x); }

double log_sigmoid(double x) { return x < -700 ? x : -std::log1p(std::exp(-x)); }

Term term(const MSE&, double y, double t, Index) {
  return {(y - t) * (y - t), 2 * (y - t), (y - t) * (y - t)};
}

Term term(const L1&, double y, double t, Index) {
  return {std::abs(y - t), sign(y - t), (y - t) * (y - t)};
}

Term term(const Huber& huber, double y, double t, Index) {
  const double e = y - t;
  const double delta = huber.delta;
  if (std::abs(e) < delta) return {e * e / 2, e, e * e};
  return {delta * (std::abs(e) - delta / 2), delta * sign(e), e * e};
}

Term term(const BCEWithLogits& bce, double y, double t, Index col) {
  const double w = weight_of(bce.positive_weights, col);
  const double p = 1 / (1 + std::exp(-y));
  const bool right = t > 0.5 ? y > 0 : y <= 0;
  return {-(w * t * log_sigmoid(y) + (1 - t) * log_sigmoid(-y)), (1 - t) * p - w * t * (1 - p),
          right ? 1.0 : 0.0};
}

/// Adds one row to the sums of the loss and of its gradient.
template <class ElementLoss>
void add_row(const ElementLoss& loss, const Table& outputs, const Table& targets, Index row,
             double weight, LossResult& sums) {
  for (Index col = 0; col < outputs.cols; ++col) {
    const Term each = term(loss, outputs(row, col), targets(row, col), col);
    sums.totals.add({weight * each.loss, weight, weight * each.score, weight});
    sums.gradient(row, col) = weight * each.slope;
  }
}

void add_row(const CrossEntropy& loss, const Table& outputs, const Table& targets, Index row,
             double weight, LossResult& sums) {
  const Index classes = outputs.cols;
  const double target = targets(row, 0);
  if (target != std::floor(target) || target < 0 || target >= static_cast<double>(classes)) {
    sums.totals.bad_labels += 1;
    return;
  }
  const auto label = static_cast<Index>(target);
  const auto logits = std::span(outputs.values).subspan(row * classes, classes);
  const auto best = std::ranges::max_element(logits);
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit - *best);

  double total_share = 0;
  for (Index c = 0; c < classes; ++c) {
    const double smoothing = loss.label_smoothing;
    const double wanted =
        (c == label ? 1 - smoothing : 0) + smoothing / static_cast<double>(classes);
    const double share = weight * weight_of(loss.class_weights, c) * wanted;
    if (share != 0) sums.totals.loss -= share * (logits[c] - *best - std::log(sum));
    sums.gradient(row, c) = -share;
    total_share += share;
  }
  for (Index c = 0; c < classes; ++c) {
    sums.gradient(row, c) += total_share * std::exp(logits[c] - *best) / sum;
  }
  const bool right = best - logits.begin() == label && !std::isnan(sum);
  sums.totals.add({0, weight * weight_of(loss.class_weights, label), right ? weight : 0, weight});
}

}  // namespace

// The chain rule multiplies by the deviation. The scaled loss is the loss over the deviation for
// L1, and over its square for the others.
Table in_scaled_units(const Loss& loss, const Table& gradient, const Table& deviations) {
  if (deviations.empty() || std::holds_alternative<L1>(loss)) return gradient;
  return tabulate(gradient,
                  [&](Index row, Index col) { return gradient(row, col) / deviations(0, col); });
}

LossResult compute_loss(const Loss& loss, const Table& outputs, const Table& targets,
                        const Table& row_weights) {
  LossResult result = {{}, {outputs.rows, outputs.cols}};
  for (Index row = 0; row < outputs.rows; ++row) {
    const double weight = row_weights.empty() ? 1 : row_weights(row, 0);
    match(loss, [&](const auto& kind) { add_row(kind, outputs, targets, row, weight, result); });
  }
  const double divisor = result.totals.divisor;
  for (double& slope : result.gradient.values) slope = divisor == 0 ? 0 : slope / divisor;
  return result;
}

}  // namespace lamina::reference
