#include "plan/stages.h"

#include "base/overloaded.h"

namespace lamina {
namespace {

/// Adds the next layer to a stage, unless that would break the order core, activation, dropout,
/// residual.
bool try_to_extend(Stage& stage, const Layer& layer, bool with_dropout) {
  const Index position = stage.output;
  const bool fits = match(
      layer,
      [&](const Activation& activation) {
        if (activation.kind == ActivationKind::identity) return true;
        if (stage.has_tail()) return false;
        stage.activation = activation;
        return true;
      },
      [&](const Dropout& dropout) {
        if (!with_dropout || dropout.rate == 0) return true;
        if (stage.dropout || stage.skip) return false;
        stage.dropout = position;
        return true;
      },
      [&](const Residual& residual) {
        if (stage.skip) return false;
        stage.skip = position - residual.span;
        return true;
      },
      [](const Flatten&) { return true; },
      [&](const auto& /*linear layer or norm*/) {
        if (position != stage.input) return false;
        stage.has_core = true;
        return true;
      });
  if (fits) ++stage.output;
  return fits;
}

}  // namespace

std::vector<Stage> fuse(const Graph& graph, bool with_dropout) {
  std::vector<bool> read_again(graph.size());
  for (Index position = 0; position < graph.size(); ++position) {
    if (const auto* residual = std::get_if<Residual>(&graph.layer(position))) {
      read_again[position - residual->span] = true;
    }
  }

  std::vector<Stage> stages;
  for (Index position = 0; position < graph.size(); ++position) {
    const Layer& layer = graph.layer(position);
    if (stages.empty() || read_again[position] ||
        !try_to_extend(stages.back(), layer, with_dropout)) {
      try_to_extend(stages.emplace_back(Stage{position, position}), layer, with_dropout);
    }
  }
  return stages;
}

}  // namespace lamina
