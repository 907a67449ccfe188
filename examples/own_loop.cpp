// Fits y = sin 3x with a loop of its own, a fresh batch at each step, and predicts one value.

#include <lamina/lamina.h>
#include <cmath>
#include <iostream>
#include <random>

int main() try {
  using namespace lamina;
  Model model = sequential(1, {Linear{32}, Tanh{}, Linear{32}, Tanh{}, Residual{2}, Linear{1}});
  Trainer trainer(model, MSE{}, Adam{.lr = 0.01});

  std::mt19937 random(0);
  std::uniform_real_distribution<float> uniform(-1, 1);
  Matrix x(64, 1);
  Matrix y(64, 1);
  for (int step = 1; step <= 1000; ++step) {
    for (Index row = 0; row < x.rows(); ++row) {
      x(row, 0) = uniform(random);
      y(row, 0) = std::sin(3 * x(row, 0));
    }
    if (step == 800) trainer.set_learning_rate(0.001);
    trainer.step(x, y);
    if (step % 200 == 0)
      std::cout << "step " << step << ": loss " << trainer.take_metrics().loss << '\n';
  }

  const float estimate = Predictor(model).outputs(Matrix{{0.5f}})(0, 0);
  std::cout << "sin 1.5 is about " << estimate << '\n';
  return std::abs(estimate - std::sin(1.5f)) < 0.02f ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
