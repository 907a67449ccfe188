#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/figures.h"
#include "diagnosis/activation_shape.h"
#include "diagnosis/rules.h"

namespace lamina::diagnostics {
namespace {

constexpr double extreme = 0.95;

std::string title_of(const LayerFigures& figures) {
  return layer_title(figures.position, figures.layer);
}

/// Whether so great a share of a layer's units is worth a word.
bool matters(const Evidence& evidence, double share, double in_a_poor_fit) {
  constexpr double good_skill = 0.9;
  return (share >= extreme && evidence.train.skill() < good_skill) ||
         (share >= in_a_poor_fit && fits_poorly(evidence));
}

/// The linear layers that have gradients, in order.
std::vector<LayerFigures> linear_layers(const Evidence& evidence) {
  return evidence.layers | std::views::filter([](const LayerFigures& figures) {
           return std::holds_alternative<Linear>(figures.layer) && figures.gradient_norm;
         }) |
         std::ranges::to<std::vector>();
}

double norm_of(const LayerFigures& figures) { return *figures.gradient_norm; }

std::string list_norms(std::span<const LayerFigures> layers) {
  constexpr std::size_t at_each_end = 4;
  const auto list = [](std::span<const LayerFigures> some) {
    std::vector<std::string> norms;
    for (const LayerFigures& figures : some) norms.push_back(figure(norm_of(figures), 2));
    return fmt::to_string(fmt::join(norms, "; "));
  };
  return fmt::format("From the first linear layer to the last, the gradients' norms are {}.",
                     layers.size() <= 2 * at_each_end ? list(layers)
                                                      : list(layers.first(at_each_end)) + " ... " +
                                                            list(layers.last(at_each_end)));
}

}  // namespace

Verdict dead_relus(const Evidence& evidence) {
  if (evidence.layers.empty()) return {};
  const auto share = [](const LayerFigures& figures) { return figures.dead.value_or(0); };
  const std::string how = "0 on every sampled row, and so pass back no gradient";
  const auto output =
      std::ranges::find(evidence.layers, output_position(evidence.model), &LayerFigures::position);
  if (output != evidence.layers.end() && share(*output) > 0 &&
      matters(evidence, share(*output), 0)) {
    return Finding{Problem::dead_relus, "The ReLU on the output is dead.",
                   fmt::format("{} of the outputs, from {}, are {}.", percent(share(*output)),
                               title_of(*output), how),
                   "Leave out the last relu, so that the network ends in a linear layer. If the "
                   "outputs must be positive, use softplus.",
                   output->position};
  }
  const LayerFigures& worst = *std::ranges::max_element(evidence.layers, {}, share);
  if (!matters(evidence, share(worst), 0.5)) return {};
  return Finding{Problem::dead_relus, "ReLU units have died.",
                 fmt::format("{} of the {} of {} give {}.",
                             grouped(std::llround(share(worst) * static_cast<double>(worst.width))),
                             counted(worst.width, "unit"), title_of(worst), how),
                 "Lower the learning rate or the weight decay, widen the layer, or use leaky_relu "
                 "or gelu, which keep a slope below 0.",
                 worst.position};
}

Verdict saturated_units(const Evidence& evidence) {
  const LayerFigures* worst = nullptr;
  for (const LayerFigures& figures : evidence.layers) {
    if (!figures.saturated) continue;
    // One that is flat on one side only is meant to be so for half its inputs.
    const bool squashes =
        ActivationShape(std::get<Activation>(figures.layer)).is_bounded_both_ways();
    if (matters(evidence, *figures.saturated, squashes ? 0.85 : extreme) &&
        (worst == nullptr || figures.saturated > worst->saturated))
      worst = &figures;
  }
  if (worst == nullptr) return {};
  return Finding{
      Problem::saturated_units, "Units are saturated: they sit where their activation is flat.",
      fmt::format("For {} of its inputs, {} has under a twentieth of its steepest slope, so little "
                  "gradient passes it.",
                  percent(*worst->saturated), title_of(*worst)),
      "Standardise the features and the targets, lower the learning rate or the starting weights, "
      "or put layernorm before the activation.",
      worst->position};
}

Verdict vanishing_gradients(const Evidence& evidence) {
  const std::vector<LayerFigures> layers = linear_layers(evidence);
  if (layers.size() < 3 || !fits_poorly(evidence)) return {};
  const LayerFigures& worst = *std::ranges::min_element(layers, {}, norm_of);
  const double share = norm_of(worst) / norm_of(layers.back());
  if (!(share <= (has_stalled(evidence) ? 0.05 : 0.01))) return {};
  return Finding{
      Problem::vanishing_gradients,
      "The gradient vanishes on its way back, so the first layers barely learn.",
      fmt::format("{} That of {} is {} times that of the last.", list_norms(layers),
                  title_of(worst), figure(share, 2)),
      "Use relu or gelu in the hidden layers, or have fewer of them. Larger starting weights "
      "(xavier or kaiming), layernorm and Adam also help.",
      worst.position};
}

Verdict exploding_gradients(const Evidence& evidence) {
  const std::vector<LayerFigures> layers = linear_layers(evidence);
  if (layers.size() < 2) return {};
  const LayerFigures& worst =
      *std::ranges::max_element(layers, {}, [](const LayerFigures& figures) {
        return std::isnan(norm_of(figures)) ? HUGE_VAL : norm_of(figures);
      });
  const bool grows = layers.size() >= 3 && norm_of(worst) > 100 * norm_of(layers.back());
  // Large weights enlarge the gradients of all layers alike. So do large targets, but not the loss.
  const bool huge = norm_of(worst) > 1000 && evidence.train.model > 10 * evidence.train.constant;
  if (std::isfinite(norm_of(worst)) && !((grows || huge) && fits_poorly(evidence))) return {};
  return Finding{Problem::exploding_gradients,
                 fmt::format("The gradient explodes, most of all in {}.", title_of(worst)),
                 list_norms(layers),
                 "Standardise the features, start from smaller weights, clip the gradient's norm, "
                 "or add layernorm. Then lower the learning rate.",
                 worst.position};
}

}  // namespace lamina::diagnostics
