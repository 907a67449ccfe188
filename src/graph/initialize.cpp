#include "graph/initialize.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/draws.h"
#include "base/fail.h"

namespace lamina {
namespace {

void fill_linear(std::span<float> values, const TensorSpec& tensor, const Graph& graph,
                 const Initializer& initializer) {
  using enum Initializer::Scheme;
  if (tensor.role == Role::bias && initializer.scheme != pytorch) return;
  const auto inputs = static_cast<float>(graph.width(tensor.layer));
  const auto outputs = static_cast<float>(graph.width(tensor.layer + 1));
  Draws draws(static_cast<std::uint32_t>(tensor.layer) | 0x8000U,
              static_cast<std::uint32_t>(tensor.role), initializer.seed);
  switch (initializer.scheme) {
    case pytorch: draws.fill_uniform(values, 1 / std::sqrt(inputs)); break;
    case kaiming: draws.fill_normal(values, std::sqrt(2 / inputs)); break;
    case xavier: draws.fill_uniform(values, std::sqrt(6 / (inputs + outputs))); break;
    case normal: draws.fill_normal(values, initializer.deviation); break;
  }
}

}  // namespace

Weights initial_weights(const Graph& graph, const Initializer& initializer) {
  require(initializer.deviation >= 0 && std::isfinite(initializer.deviation),
          "the initial weights cannot have deviation {}", initializer.deviation);
  Weights weights;
  for (const TensorSpec& tensor : graph.tensors()) {
    std::vector<float>& values = weights.emplace_back(tensor.size());
    if (std::holds_alternative<Linear>(graph.layer(tensor.layer))) {
      fill_linear(values, tensor, graph, initializer);
    } else if (tensor.role == Role::weight || tensor.role == Role::running_var) {
      std::ranges::fill(values, 1.0f);
    }
  }
  return weights;
}

}  // namespace lamina
