#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "base/figures.h"
#include "diagnosis/activation_shape.h"
#include "diagnosis/rules.h"
#include "lamina/schema.h"
#include "model/model_state.h"

namespace lamina::diagnostics {
namespace {

bool is_inert(const Layer& layer) {
  const auto* activation = std::get_if<Activation>(&layer);
  return std::holds_alternative<Dropout>(layer) || std::holds_alternative<Flatten>(layer) ||
         (activation != nullptr && activation->kind == ActivationKind::identity);
}

bool bends(const Layer& layer) {
  return std::holds_alternative<LayerNorm>(layer) ||
         (std::holds_alternative<Activation>(layer) && !is_inert(layer));
}

std::string range_text(double low, double high) {
  if (!std::isfinite(high)) return fmt::format("{} or more", figure(low));
  if (!std::isfinite(low)) return fmt::format("{} or less", figure(high));
  return fmt::format("{} to {}", figure(low), figure(high));
}

/// How one column of targets lies against what the model can give for it.
struct Reach {
  Reach(const Evidence& evidence, const ActivationShape& shape, Index col) {
    const Scaling& scaling = evidence.model.target_scaling();
    const auto unscaled = [&](double value) {
      return scaling.empty() ? value : value * scaling.deviation[col] + scaling.mean[col];
    };
    low = unscaled(shape.lowest);
    high = unscaled(shape.highest);
    const DataView& data = evidence.rows;
    const MatrixView targets = {data.targets.data + col, data.rows(), 1, data.targets.stride};
    double total = 0;
    for (Index row = 0; row < targets.rows; ++row) {
      const double weight = data.weights.empty() ? 1 : data.weights(row, 0);
      if (weight == 0) continue;
      const double target = targets(row, 0);
      const double miss = target - std::clamp(target, low, high);
      least = std::min(least, target);
      most = std::max(most, target);
      total += weight;
      outside += miss != 0 ? weight : 0;
      cost += weight * miss * miss;
    }
    outside /= total;
    cost /= total * std::pow(standard_scaling(targets, data.weights).deviation.front(), 2);
    const Schema* schema = evidence.model.schema();
    offset = schema != nullptr ? schema->targets[col].mean : 0;
  }

  double low = 0;
  double high = 0;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double outside = 0;  ///< The share of the targets.
  double cost = 0;     ///< The least squared error that they force, over the targets' variance.
  double offset = 0;   ///< What a schema has taken off the user's numbers.
};

}  // namespace

std::string layer_name(const Layer& layer) {
  return (std::holds_alternative<Linear>(layer) ? "linear " : "") + to_string({layer});
}

std::string layer_title(Index position, const Layer& layer) {
  return fmt::format("layer {} ({})", position, layer_name(layer));
}

Index output_position(const Model& model) {
  Index position = std::ssize(model.layers()) - 1;
  while (position > 0 && is_inert(model.layers()[position])) --position;
  return position;
}

Verdict bounded_output(const Evidence& evidence) {
  const Index position = output_position(evidence.model);
  const Layer& layer = evidence.model.layers()[position];
  const auto* activation = std::get_if<Activation>(&layer);
  if (activation == nullptr) return {};
  const ActivationShape shape(*activation);
  if (!shape.is_bounded()) return {};
  const std::string last = to_string({layer});
  const std::string advice =
      fmt::format("Leave out the last {}, so that the network ends in a linear layer.", last);
  if (classifies(evidence.loss)) {
    return Finding{
        Problem::bounded_output,
        fmt::format("The output is bounded by {}, but the loss takes logits.", last),
        fmt::format("{} turns outputs into probabilities by itself, and needs them free to take "
                    "any value. After {} they can only be {}.",
                    name(evidence.loss), last, range_text(shape.lowest, shape.highest)),
        advice, position};
  }
  const Reach worst = std::ranges::max(
      std::views::iota(Index{0}, evidence.model.outputs()) |
          std::views::transform([&](Index col) { return Reach(evidence, shape, col); }),
      {}, &Reach::cost);
  if (worst.cost < 0.02) return {};
  return Finding{
      Problem::bounded_output,
      fmt::format("The output is bounded by {}, and cannot reach the targets.", last),
      fmt::format(
          "The model can only predict {}, but the targets run from {}: {} are out of reach.",
          range_text(worst.low + worst.offset, worst.high + worst.offset),
          range_text(worst.least + worst.offset, worst.most + worst.offset),
          percent(worst.outside)),
      advice, position};
}

Verdict stacked_linear_layers(const Evidence& evidence) {
  const Graph& graph = ModelState::of(evidence.model)->graph;
  const bool is_linear = std::ranges::none_of(graph.layers(), bends);
  std::set<Index> added;  // The values that a Residual reads.
  for (const auto& [position, layer] : std::views::enumerate(graph.layers())) {
    if (const auto* residual = std::get_if<Residual>(&layer))
      added.insert({position - residual->span, position});
  }
  std::optional<Index> previous;
  for (const auto& [position, layer] : std::views::enumerate(graph.layers())) {
    if (bends(layer) || (added.contains(position) && !is_linear)) previous.reset();
    if (!std::holds_alternative<Linear>(layer)) continue;
    const std::optional<Index> first = std::exchange(previous, position);
    if (!first) continue;
    // A narrow layer between two wider ones limits the rank, which one layer could not.
    if (graph.width(position) < std::min(graph.width(*first), graph.width(position + 1))) continue;
    Finding finding = {
        Problem::stacked_linear_layers,
        "Linear layers are stacked with no activation between them.",
        fmt::format("Together, {} and {} can do no more than one linear layer.",
                    layer_title(*first, graph.layer(*first)), layer_title(position, layer)),
        "Put an activation, such as relu, after each hidden linear layer.", first};
    if (is_linear) {
      finding.evidence += classifies(evidence.loss)
                              ? " The whole network can only draw straight boundaries."
                              : " The whole network can only fit a line or a plane.";
    }
    return finding;
  }
  return {};
}

}  // namespace lamina::diagnostics
