// Layers to and from their text form, which the command line and model files share.

#include <string>
#include <vector>

#include "base/fail.h"
#include "base/names.h"
#include "base/overloaded.h"
#include "graph/activation_table.h"
#include "lamina/layers.h"

namespace lamina {
namespace {

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(normalized(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

/// One item of the list: a name, then settings after colons.
class Item {
 public:
  Item(std::string_view text, std::size_t position)
      : text_(text), position_(position), words_(split(text, ':')) {}

  [[nodiscard]] const std::string& name() const { return words_.front(); }

  template <class Number>
  Number number_or(Number fallback) {
    if (next_ == words_.size()) return fallback;
    const std::string& word = words_[next_++];
    const std::optional<Number> number = parse_number<Number>(word);
    if (!number) {
      refuse(
          fmt::format("'{}' is not a {}number", word, std::is_integral_v<Number> ? "whole " : ""));
    }
    return *number;
  }

  bool flag(std::string_view word) {
    const bool present = next_ < words_.size() && words_[next_] == word;
    next_ += present ? 1 : 0;
    return present;
  }

  void finish() const {
    if (next_ < words_.size()) refuse(fmt::format("it takes no setting '{}'", words_[next_]));
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    fail(ErrorKind::invalid_argument, "layer {} ('{}'): {}", position_, text_, reason);
  }

 private:
  std::string_view text_;
  std::size_t position_;
  std::vector<std::string> words_;
  std::size_t next_ = 1;
};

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
  for (const std::string& part : split(text, ',')) {
    Item item(part, layers.size());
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
