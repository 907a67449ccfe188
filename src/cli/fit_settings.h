#pragma once

// The options that `train`, `sweep` and `curve` share.

#include <CLI/App.hpp>
#include <string>

#include "common.h"
#include "recipe.h"
#include "run_options.h"
#include "training_data.h"

namespace lamina::cli {

struct Method {
  Loss loss;
  Optimizer optimizer;
  FitOptions fit;
};

struct FitSettings {
  DataOptions data;
  NetworkOptions network;
  std::string init, frozen;
  std::string out;  ///< A command that saves a model declares it.
  LossOptions loss;
  OptimizerOptions optimizer;
  RunOptions run;
  Hardware hardware;

  void declare(CLI::App& app);

  [[nodiscard]] DataNeeds needs() const;
  [[nodiscard]] TrainerOptions trainer_options() const;
  /// `rows` counts the training rows, for the default recipe.
  [[nodiscard]] Model model(Index inputs, Index outputs, std::uint64_t seed, Index rows) const;
  [[nodiscard]] Method method(const Model& model, Loss chosen, Index rows, bool validates) const;
};

}  // namespace lamina::cli
