#include "graph/graph.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "base/fail.h"
#include "base/overloaded.h"

namespace lamina {

std::string TensorSpec::name() const {
  constexpr std::array<std::string_view, 5> roles = {"weight", "bias", "running_mean",
                                                     "running_var", "num_batches_tracked"};
  return fmt::format("{}.{}", layer, roles.at(static_cast<std::size_t>(role)));
}

Graph::Graph(Index inputs, std::vector<Layer> layers) : layers_(std::move(layers)) {
  require(inputs >= 1 && inputs <= max_width, "a model takes 1 to {} inputs, not {}", max_width,
          inputs);
  require(size() >= 1 && size() <= max_layers, "a model has 1 to {} layers, not {}", max_layers,
          size());
  widths_.push_back(inputs);
  for (Index position = 0; position < size(); ++position) {
    widths_.push_back(add_layer(position, widths_.back()));
  }
}

// Checks one layer, lists its tensors and returns its width.
Index Graph::add_layer(Index position, Index inputs) {
  const auto expect = [&](bool condition, std::string_view rule) {
    if (condition) return;
    fail(ErrorKind::invalid_argument, "layer {} ({}): {}", position, to_string({layer(position)}),
         rule);
  };
  const auto own = [&](Role role, std::vector<Index> shape) {
    tensors_.push_back({position, role, std::move(shape)});
  };
  const auto add_norm = [&](float eps) {
    expect(eps > 0 && std::isfinite(eps), "eps must be positive");
    own(Role::weight, {inputs});
    own(Role::bias, {inputs});
  };

  Index outputs = inputs;
  match(
      layer(position),
      [&](const Linear& linear) {
        expect(linear.width >= 1 && linear.width <= max_width,
               fmt::format("the width must be from 1 to {}", max_width));
        outputs = linear.width;
        own(Role::weight, {outputs, inputs});
        if (linear.bias) own(Role::bias, {outputs});
      },
      [&](const Activation& activation) {
        expect(std::isfinite(activation.parameter), "its parameter must be finite");
      },
      [&](const Dropout& dropout) {
        expect(dropout.rate >= 0 && dropout.rate <= 1, "the rate must be from 0 to 1");
      },
      [&](const LayerNorm& norm) { add_norm(norm.eps); },
      [&](const BatchNorm& norm) {
        expect(norm.momentum >= 0 && norm.momentum <= 1, "the momentum must be from 0 to 1");
        add_norm(norm.eps);
        own(Role::running_mean, {inputs});
        own(Role::running_var, {inputs});
        own(Role::num_batches_tracked, {});
      },
      [&](const Residual& residual) {
        expect(residual.span >= 1 && residual.span <= position,
               fmt::format("the span must be at least 1, and only {} layers precede it", position));
        const Index source = position - residual.span;
        expect(width(source) == inputs,
               fmt::format("it adds the input of layer {}, which is {} wide, to a value {} wide",
                           source, width(source), inputs));
      },
      [](const Flatten&) {});
  return outputs;
}

Index Graph::widest() const { return std::ranges::max(widths_); }

std::optional<std::size_t> Graph::find(Index layer, Role role) const {
  const auto key = [](const TensorSpec& tensor) { return std::pair(tensor.layer, tensor.role); };
  const auto found = std::ranges::lower_bound(tensors_, std::pair(layer, role), {}, key);
  if (found == tensors_.end() || key(*found) != std::pair(layer, role)) return std::nullopt;
  return static_cast<std::size_t>(found - tensors_.begin());
}

Index Graph::parameter_count() const {
  Index count = 0;
  for (const TensorSpec& tensor : tensors_) count += tensor.is_parameter() ? tensor.size() : 0;
  return count;
}

bool Graph::has_batch_norm() const {
  return std::ranges::any_of(
      layers_, [](const Layer& layer) { return std::holds_alternative<BatchNorm>(layer); });
}

}  // namespace lamina
