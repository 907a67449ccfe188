#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace lamina {

/// Layers that run as one unit: at most one linear layer or norm, then a tail of element-wise
/// layers that a single pass applies.
struct Stage {
  Index input = 0;  ///< The values that it reads and makes; see Graph.
  Index output = 0;
  bool has_core = false;  ///< Whether layer `input` is a linear layer or a norm.
  Activation activation = {};
  std::optional<Index> dropout = {};  ///< That layer's position.
  std::optional<Index> skip = {};     ///< The value that a residual adds.

  [[nodiscard]] bool activates() const { return activation.kind != ActivationKind::identity; }
  [[nodiscard]] bool has_tail() const { return activates() || dropout || skip; }
};

/// Groups the layers into as few stages as keep every value that a residual reads.
std::vector<Stage> fuse(const Graph& graph, bool with_dropout);

}  // namespace lamina
