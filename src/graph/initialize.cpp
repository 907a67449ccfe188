#include "graph/initialize.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "base/fail.h"
#include "base/philox.h"

namespace lamina {
namespace {

/// A tensor's own stream of numbers in (0, 1), four at a time.
class Draws {
 public:
  // The top bit of the third word's low half keeps these counters apart from dropout's.
  Draws(const TensorSpec& tensor, std::uint64_t seed)
      : counter_{0, 0, static_cast<std::uint32_t>(tensor.layer) | 0x8000U,
                 static_cast<std::uint32_t>(tensor.role)},
        seed_(seed) {}

  float next() {
    if (used_ == words_.size()) {
      words_ = philox(counter_, seed_);
      used_ = 0;
      if (++counter_[0] == 0) ++counter_[1];
    }
    return (static_cast<float>(words_.at(used_++) >> 9U) + 0.5f) * 0x1p-23f;
  }

 private:
  RandomWords counter_;
  std::uint64_t seed_;
  RandomWords words_{};
  std::size_t used_ = words_.size();
};

void fill_uniform(std::span<float> values, Draws draws, float bound) {
  for (float& value : values) value = bound * (2 * draws.next() - 1);
}

// Box and Muller's transform.
void fill_normal(std::span<float> values, Draws draws, float deviation) {
  for (std::size_t i = 0; i < values.size(); i += 2) {
    const float radius = deviation * std::sqrt(-2 * std::log(draws.next()));
    const float angle = 2 * std::numbers::pi_v<float> * draws.next();
    values[i] = radius * std::cos(angle);
    if (i + 1 < values.size()) values[i + 1] = radius * std::sin(angle);
  }
}

void fill_linear(std::span<float> values, const TensorSpec& tensor, const Graph& graph,
                 const Initializer& initializer) {
  using enum Initializer::Scheme;
  if (tensor.role == Role::bias && initializer.scheme != pytorch) return;
  const auto inputs = static_cast<float>(graph.width(tensor.layer));
  const auto outputs = static_cast<float>(graph.width(tensor.layer + 1));
  const Draws draws(tensor, initializer.seed);
  switch (initializer.scheme) {
    case pytorch: fill_uniform(values, draws, 1 / std::sqrt(inputs)); break;
    case kaiming: fill_normal(values, draws, std::sqrt(2 / inputs)); break;
    case xavier: fill_uniform(values, draws, std::sqrt(6 / (inputs + outputs))); break;
    case normal: fill_normal(values, draws, initializer.deviation); break;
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
