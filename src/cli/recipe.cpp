#include "recipe.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common.h"

namespace lamina::cli {
namespace {

/// Tracks which options were given and which of them the chosen loss or optimizer has taken.
class Unused {
 public:
  Unused(std::initializer_list<std::pair<const std::string, bool>> given) : given_(given) {}

  template <class Value>
  void take(const std::string& option, const std::optional<Value>& value, Value& setting) {
    if (value) setting = *value;
    take(option);
  }
  void take(const std::string& option) { given_.erase(option); }

  void refuse_any(std::string_view chosen) const {
    for (const auto& [option, given] : given_) {
      if (given) refuse("{} does not apply to {}", option, chosen);
    }
  }

 private:
  std::map<std::string, bool> given_;
};

Optimizer optimizer_named(const std::string& name, const Optimizer& otherwise) {
  return name.empty() ? otherwise : parse_optimizer(name);
}

}  // namespace

void NetworkOptions::declare(CLI::App& app) {
  const std::string group = "Network";
  app.add_option("--layers", layers,
                 "Widths, activations, dropout:RATE, layernorm, batchnorm, residual:SPAN;\n"
                 "out is as wide as the target needs [by the size of the data]")
      ->group(group);
  app.add_option("--initializer", initializer,
                 "pytorch, kaiming, xavier or normal:DEVIATION [pytorch]")
      ->group(group);
}

Model NetworkOptions::build(Index inputs, Index outputs, std::uint64_t seed, Index rows) const {
  return sequential(inputs,
                    layers.empty() ? default_layers(rows, outputs) : parse_layers(layers, outputs),
                    parse_initializer(initializer, seed));
}

void LossOptions::declare(CLI::App& app) {
  const std::string group = "Loss";
  app.add_option("--loss", name, "mse, l1, huber, bce or cross_entropy; the last two take logits")
      ->group(group);
  add_number<float>(app, "--huber-delta", delta, "Where huber turns linear [1]")->group(group);
  add_number<float>(app, "--label-smoothing", label_smoothing, "For cross_entropy [0]")
      ->group(group);
  app.add_option("--class-weights", class_weights, "For cross_entropy: W,W,... for each class")
      ->group(group);
  app.add_option("--positive-weights", positive_weights, "For bce: W,W,... for each output")
      ->group(group);
}

Loss LossOptions::build(const Loss& otherwise) const {
  Loss loss = name.empty() ? otherwise : parse_loss(name);
  Unused options = {{"--huber-delta", delta.has_value()},
                    {"--label-smoothing", label_smoothing.has_value()},
                    {"--class-weights", !class_weights.empty()},
                    {"--positive-weights", !positive_weights.empty()}};
  const auto configure = [&](Loss& chosen) {
    if (auto* huber = std::get_if<Huber>(&chosen))
      options.take("--huber-delta", delta, huber->delta);
    if (auto* bce = std::get_if<BCEWithLogits>(&chosen)) {
      bce->positive_weights = numbers<float>(positive_weights, "--positive-weights");
      options.take("--positive-weights");
    }
    if (auto* entropy = std::get_if<CrossEntropy>(&chosen)) {
      entropy->class_weights = numbers<float>(class_weights, "--class-weights");
      options.take("--class-weights");
      options.take("--label-smoothing", label_smoothing, entropy->label_smoothing);
    }
  };
  configure(loss);
  for (const std::string& rival : rivals) {
    Loss other = rival.empty() ? otherwise : parse_loss(rival);
    configure(other);
  }
  options.refuse_any(lamina::name(loss));
  return loss;
}

void OptimizerOptions::declare(CLI::App& app) {
  const std::string group = "Optimizer (PyTorch's meanings and defaults)";
  app.add_option("--optimizer", name,
                 "sgd, adam, adamw or rmsprop [the recipe's adamw; with --init, adam]")
      ->group(group);
  add_number<double>(app, "--lr", lr, "The learning rate")->group(group);
  add_number<double>(app, "--momentum", momentum, "For sgd and rmsprop")->group(group);
  app.add_flag("--nesterov", nesterov, "For sgd with momentum")->group(group);
  app.add_option("--betas", betas, "A,B for adam and adamw")->group(group);
  add_number<double>(app, "--alpha", alpha, "For rmsprop")->group(group);
  add_number<double>(app, "--eps", eps, "For all but sgd")->group(group);
  add_number<double>(app, "--weight-decay", weight_decay, "L2, except for adamw")->group(group);
  app.add_flag("--decoupled", decoupled, "For sgd and rmsprop: decay as adamw does")->group(group);
}

Optimizer OptimizerOptions::build(const Optimizer& otherwise) const {
  Optimizer optimizer = optimizer_named(name, otherwise);
  Unused options = {{"--momentum", momentum.has_value()}, {"--nesterov", nesterov},
                    {"--betas", !betas.empty()},          {"--alpha", alpha.has_value()},
                    {"--eps", eps.has_value()},           {"--decoupled", decoupled}};
  const auto configure = [&](auto& chosen) {
    options.take("--lr", lr, chosen.lr);
    options.take("--weight-decay", weight_decay, chosen.weight_decay);
    if constexpr (requires { chosen.momentum; })
      options.take("--momentum", momentum, chosen.momentum);
    if constexpr (requires { chosen.nesterov; })
      options.take("--nesterov", {nesterov}, chosen.nesterov);
    if constexpr (requires { chosen.decoupled; })
      options.take("--decoupled", {decoupled}, chosen.decoupled);
    if constexpr (requires { chosen.alpha; }) options.take("--alpha", alpha, chosen.alpha);
    if constexpr (requires { chosen.eps; }) options.take("--eps", eps, chosen.eps);
    if constexpr (requires { chosen.beta1; }) {
      if (betas.empty()) return;
      const std::vector<double> pair = numbers<double>(betas, "--betas");
      if (pair.size() != 2) refuse("--betas takes two numbers, as in 0.9,0.999");
      chosen.beta1 = pair[0];
      chosen.beta2 = pair[1];
      options.take("--betas");
    }
  };
  std::visit(configure, optimizer);
  for (const std::string& rival : rivals) {
    Optimizer other = optimizer_named(rival, otherwise);
    std::visit(configure, other);
  }
  options.refuse_any(name.empty() ? "the default optimizer; name one with --optimizer" : name);
  return optimizer;
}

}  // namespace lamina::cli
