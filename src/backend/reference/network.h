#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/reference/table.h"
#include "graph/graph.h"

namespace lamina::reference {

/// A graph with its tensors in double, run one layer at a time with nothing fused or reused.
class Network {
 public:
  /// What a training-mode pass draws its dropout masks from.
  struct Training {
    std::uint64_t seed = 0;
    Index step = 0;
  };

  explicit Network(Graph graph);

  /// In the graph's order.
  [[nodiscard]] std::vector<Table>& tensors() { return tensors_; }

  /// Returns the outputs, and remembers every value for backward().
  Table forward(Table inputs, std::optional<Training> training);

  struct Gradients {
    std::vector<Table> tensors;  ///< For each parameter; in inference, not for BatchNorm's.
    Table inputs;
  };

  /// From the gradient for the last pass's outputs.
  [[nodiscard]] Gradients backward(const Table& output_gradient) const;

 private:
  [[nodiscard]] const Table& tensor(Index layer, Role role) const;
  [[nodiscard]] Table mask(Index layer, const Dropout& dropout) const;
  Table batch_norm(Index layer, const BatchNorm& norm);
  Table apply(Index layer);

  Graph graph_;
  std::vector<Table> tensors_;
  std::vector<Table> values_;
  std::optional<Training> training_;
  Table absent_;
};

}  // namespace lamina::reference
