#include "model/model_state.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"

namespace lamina {

const Weights& ModelState::weights() {
  const std::scoped_lock lock(fetching_);
  if (fetch_) weights_ = fetch_();
  fetch_ = nullptr;
  return weights_;
}

Weights& ModelState::edit_weights() {
  weights();
  ++revision;
  return weights_;
}

void ModelState::replace_weights(Weights weights) {
  defer_to(nullptr);
  weights_ = std::move(weights);
}

void ModelState::defer_to(std::function<Weights()> fetch) {
  fetch_ = std::move(fetch);
  ++revision;
}

void ModelState::check_savable(const std::filesystem::path& path) {
  if (const auto bad = first_non_finite(weights())) {
    fail(ErrorKind::diverged, "{} was not written: tensor {} is not finite", path.string(),
         graph.tensors()[*bad].name());
  }
}

std::size_t index_of(const Graph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.tensors(), name, &TensorSpec::name);
  require(found != graph.tensors().end(), "the model has no tensor named '{}'", name);
  return static_cast<std::size_t>(found - graph.tensors().begin());
}

std::optional<std::size_t> first_non_finite(const Weights& weights) {
  for (std::size_t tensor = 0; tensor < weights.size(); ++tensor) {
    int found = 0;  // With no early exit, the loop vectorises.
    for (const float value : weights[tensor]) found |= std::isfinite(value) ? 0 : 1;
    if (found != 0) return tensor;
  }
  return std::nullopt;
}

}  // namespace lamina
