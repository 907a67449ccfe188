#pragma once

#include "graph/graph.h"
#include "lamina/model.h"

namespace lamina {

/// Starting values for every tensor. They depend on the seed and the layer's position alone.
Weights initial_weights(const Graph& graph, const Initializer& initializer);

}  // namespace lamina
