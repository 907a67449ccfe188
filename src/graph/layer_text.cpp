// Layers to and from their text form, which the command line and model files share.

#include <string>
#include <vector>

#include "base/names.h"
#include "base/overloaded.h"
#include "graph/activation_table.h"
#include "graph/item.h"
#include "lamina/layers.h"

namespace lamina {
namespace {

Layer parse_layer(Item& item, Index outputs) {
  const std::string_view name = item.name() == "swish" ? "silu" : std::string_view(item.name());
  if (const auto width = parse_number<Index>(name)) return Linear{*width, !item.flag("nobias")};
  if (name == "out") {
    if (outputs <= 0) item.refuse("there is no target to take the width from; give a number");
    return Linear{outputs, !item.flag("nobias")};
  }
  if (name == "dropout") return Dropout{item.number_or(Dropout{}.rate)};
  if (name == "layernorm") return LayerNorm{item.number_or(LayerNorm{}.eps)};
  if (name == "batchnorm") {
    return BatchNorm{item.number_or(BatchNorm{}.eps), item.number_or(BatchNorm{}.momentum)};
  }
  if (name == "residual") {
    const auto span = item.number_or<Index>(0);
    if (span == 0) item.refuse("say how many layers it spans, as in residual:3");
    return Residual{span};
  }
  if (name == "flatten") return Flatten{};

  std::string activations;
  for (const auto& [known, standard, has_parameter] : activation_table) {
    if (name == known) {
      return Activation{standard.kind, has_parameter ? item.number_or(standard.parameter) : 0};
    }
    activations += fmt::format("{}, ", known);
  }
  item.refuse(fmt::format(
      "expected a width, out, {}dropout, layernorm, batchnorm, residual or flatten", activations));
}

std::string text_of(const Layer& layer) {
  return match(
      layer,
      [](const Linear& linear) {
        return fmt::format("{}{}", linear.width, linear.bias ? "" : ":nobias");
      },
      [](const Activation& activation) {
        const ActivationEntry& entry = entry_for(activation.kind);
        if (!entry.has_parameter) return std::string(entry.name);
        return fmt::format("{}:{}", entry.name, activation.parameter);
      },
      [](const Dropout& dropout) { return fmt::format("dropout:{}", dropout.rate); },
      [](const LayerNorm& norm) { return fmt::format("layernorm:{}", norm.eps); },
      [](const BatchNorm& norm) { return fmt::format("batchnorm:{}:{}", norm.eps, norm.momentum); },
      [](const Residual& residual) { return fmt::format("residual:{}", residual.span); },
      [](const Flatten&) { return std::string("flatten"); });
}

}  // namespace

std::vector<Layer> parse_layers(std::string_view text, Index outputs) {
  std::vector<Layer> layers;
  for (const std::string& part : normalized_parts(text, ',')) {
    Item item(part, fmt::format("layer {}", layers.size()));
    layers.push_back(parse_layer(item, outputs));
    item.finish();
  }
  return layers;
}

std::string to_string(const std::vector<Layer>& layers) {
  std::vector<std::string> parts(layers.size());
  std::ranges::transform(layers, parts.begin(), text_of);
  return fmt::to_string(fmt::join(parts, ","));
}

}  // namespace lamina
