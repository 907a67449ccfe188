// Plots six activations with their slopes, and shows what dropout does to a table.

#include <algorithm>
#include <iostream>

#include "trials.h"

using namespace tutorials;

namespace {

/// Given an input of 0, it passes `values` to `layer`, because they are its bias.
Model feeding(const Layer& layer, std::span<const float> values) {
  Model model = sequential(1, {Linear{std::ssize(values)}, layer});
  model.set_tensor("0.bias", values);
  return model;
}

void plot(const std::string& name) {
  constexpr int points = 256;
  std::vector<float> x(points);
  for (int i = 0; i < points; ++i) x[i] = -8 + 16.0f * static_cast<float>(i) / points;
  Model model = feeding(parse_layers(name).front(), x);
  const Matrix zero(1, 1);
  const Matrix y = Predictor(model).outputs(zero);

  // Against targets below every output, L1 gives each output a gradient of 1 / points. So the
  // backward pass leaves the slopes in the bias's gradient.
  Matrix below(1, points);
  std::ranges::fill(below.values(), -10.0f);
  Trainer trainer(model, L1{}, SGD{});
  trainer.step(zero, below);
  const std::vector<float> gradient = trainer.gradients().back().values;

  Series value = {.name = "value"};
  Series slope = {.name = "slope", .style = Series::Style::dashed};
  for (int i = 0; i < points; ++i) {
    add(value, x[i], y(0, i));
    add(slope, x[i], gradient[i] * points);
  }
  show(name + ": slope at 0", {slope.y[points / 2]});
  save({.title = name, .x = {"x"}, .series = {value, slope}}, name);
}

void print(const std::string& title, const Matrix& table) {
  std::cout << title << '\n';
  for (Index row = 0; row < table.rows(); ++row) {
    for (Index col = 0; col < table.cols(); ++col) std::cout << "  " << table(row, col);
    std::cout << '\n';
  }
}

void drop(const std::string& layer) {
  Model model = feeding(parse_layers(layer).front(), std::vector<float>(5, 1));
  const Matrix zeros(5, 1);
  print(layer + " on ones, in training", Trainer(model, MSE{}, SGD{}).forward(zeros));
  print(layer + " on ones, in prediction", Predictor(model).outputs(zeros.view().slice(0, 1)));
}

}  // namespace

int main() try {
  for (const char* name : {"relu", "sigmoid", "tanh", "leaky_relu", "softplus", "silu"}) plot(name);
  for (const int x : {-10, 1, 9}) {
    const Model model = feeding(Sigmoid{}, std::vector{static_cast<float>(x)});
    show("sigmoid of " + std::to_string(x), {Predictor(model).outputs(Matrix(1, 1))(0, 0)});
  }
  for (const char* layer : {"dropout:0", "dropout:0.5", "dropout:1"}) drop(layer);
} catch (const std::exception& error) {
  return complain(error);
}
