#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "formulas/rules.h"
#include "graph/graph.h"
#include "lamina/device.h"
#include "lamina/loss.h"
#include "lamina/optimizer.h"

namespace lamina {

/// Everything about one model's training or inference that does not change while it runs.
struct Job {
  Graph graph;
  Loss loss = MSE{};
  std::optional<Optimizer> optimizer = {};  ///< Empty for inference.
  Precision precision = Precision::fp32;
  std::uint64_t seed = 0;
  double clip_norm = 0;
  std::vector<Index> frozen = {};
  Path path = Path::automatic;

  [[nodiscard]] bool trains(const TensorSpec& tensor) const;
  [[nodiscard]] Index target_columns() const;
};

/// Refuses settings that are out of range or do not suit the graph.
void validate(const Job& job);

double learning_rate(const Optimizer& optimizer);

// The job's settings as kernels take them.
UpdateRule update_rule(const Optimizer& optimizer);
LossRule loss_rule(const Loss& loss, Index outputs);
DropoutRule dropout_rule(float rate, Index layer, std::uint64_t seed, const Index* step);

/// A loss's class weights or positive weights; empty where it has none.
std::vector<float> column_weights(const Loss& loss);

}  // namespace lamina
