#pragma once

// The options that say what to train and how, and their meaning in the library's terms.

#include <CLI/App.hpp>
#include <optional>
#include <string>
#include <vector>

#include "lamina/lamina.h"

namespace lamina::cli {

struct NetworkOptions {
  std::string layers;
  std::string initializer = "pytorch";

  void declare(CLI::App& app);
  /// `outputs` is the width of `out`. With no layers given, the count of training rows picks them.
  [[nodiscard]] Model build(Index inputs, Index outputs, std::uint64_t seed, Index rows = 0) const;
};

struct LossOptions {
  std::string name;
  std::optional<float> delta;
  std::optional<float> label_smoothing;
  std::string class_weights;
  std::string positive_weights;
  std::vector<std::string> rivals;  ///< As in OptimizerOptions.

  void declare(CLI::App& app);
  /// `otherwise` is for when no loss was named.
  [[nodiscard]] Loss build(const Loss& otherwise) const;
};

struct OptimizerOptions {
  std::string name;
  std::optional<double> lr;
  std::optional<double> momentum;
  std::optional<double> alpha;
  std::optional<double> eps;
  std::optional<double> weight_decay;
  std::string betas;
  bool nesterov = false;
  bool decoupled = false;
  /// The others that a sweep names. A setting need only apply to one of them.
  std::vector<std::string> rivals;

  void declare(CLI::App& app);
  /// `otherwise` is for when no optimizer was named.
  [[nodiscard]] Optimizer build(const Optimizer& otherwise = Adam{}) const;
};

}  // namespace lamina::cli
