#pragma once

// Data and designs for the tests of sweeps and curves.

#include <format>
#include <ranges>
#include <string>
#include <vector>

#include "support/samples.h"

namespace lamina::testing {

/// y = 50 + 10 a b + c, with features in ±1.
inline Dataset saddle(Index rows, unsigned seed = 1) {
  Dataset data = {noise(rows, 3, seed), Matrix(rows, 1)};
  for (Index row = 0; row < rows; ++row) {
    const auto x = [&](Index col) { return data.features(row, col); };
    data.targets(row, 0) = 50 + 10 * x(0) * x(1) + x(2);
  }
  return data;
}

/// With the columns a, b, c and y.
inline std::string csv_of(const Dataset& data) {
  std::string text = "a,b,c,y\n";
  for (Index row = 0; row < data.features.rows(); ++row) {
    text += std::format("{},{},{},{}\n", data.features(row, 0), data.features(row, 1),
                        data.features(row, 2), data.targets(row, 0));
  }
  return text;
}

/// Takes its layers from the variant, and its rate too if that has one.
inline Design by_layers(const Loss& loss = MSE{}, const FitOptions& options = {.epochs = 40}) {
  return [=](const FitContext& fit) {
    const bool has_rate = std::ranges::contains(fit.variant.settings, "lr", &Setting::name);
    return Candidate{fit.model(fit.variant["layers"]), loss,
                     Adam{has_rate ? fit.variant.number("lr") : 0.05}, options};
  };
}

/// Its models give these outputs for any row, and never learn.
inline Design fixed_answer(const Loss& loss, const Floats& outputs) {
  return [=](const FitContext& fit) {
    Model model = fit.model("out");
    model.set_tensor("0.weight", Floats(outputs.size() * fit.inputs));
    model.set_tensor("0.bias", outputs);
    return Candidate{model, loss, SGD{0}};
  };
}

inline std::vector<std::string> values_of(std::span<const Evaluation> evaluations,
                                          std::string_view setting) {
  return evaluations |
         std::views::transform([&](const Evaluation& each) { return each.variant[setting]; }) |
         std::ranges::to<std::vector>();
}

/// Of every fit.
inline std::vector<double> validation_losses(std::span<const Evaluation> evaluations) {
  std::vector<double> losses;
  for (const Evaluation& each : evaluations) {
    for (const FoldScores& fit : each.fits) losses.push_back(fit.validation.loss);
  }
  return losses;
}

}  // namespace lamina::testing
