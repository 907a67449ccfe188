// Compares activations and depths on two rings of points, with five seeds each, in one call.

#include <lamina/lamina.h>
#include <cmath>
#include <iostream>
#include <random>

int main() try {
  using namespace lamina;
  std::mt19937 random(0);
  std::normal_distribution<float> normal;
  Dataset rings = {Matrix(600, 2), Matrix(600, 1)};
  for (Index row = 0; row < 600; ++row) {
    const float label = rings.targets(row, 0) = static_cast<float>(row % 2);
    const float angle = 10 * normal(random);
    const float radius = 1 + label + 0.2f * normal(random);
    rings.features(row, 0) = radius * std::cos(angle);
    rings.features(row, 1) = radius * std::sin(angle);
  }
  const Split split = hold_out(rings, {.fraction = 0.3});

  constexpr std::size_t seeds = 5;
  const std::vector<std::string> networks = {"1", "4,relu,1", "4,tanh,1", "8,gelu,8,gelu,1"};
  std::vector<Candidate> candidates;
  for (const std::string& layers : networks) {
    for (std::uint64_t seed = 0; seed < seeds; ++seed) {
      candidates.push_back(
          {.model = sequential(2, parse_layers(layers), {.seed = seed}),
           .loss = BCEWithLogits{},
           .optimizer = Adam{.lr = 0.03},
           .fit = {.epochs = 100, .batch_size = 64, .validation = split.validation},
           .seed = seed});
    }
  }
  const std::vector<FitResult> results = fit_all(candidates, split.train);

  std::vector<double> accuracy(networks.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].failure) throw Error(*results[i].failure);
    accuracy[i / seeds] += *results[i].history.epochs.back().validation->accuracy / seeds;
  }
  for (std::size_t i = 0; i < networks.size(); ++i)
    std::cout << networks[i] << ": accuracy " << accuracy[i] << '\n';
  return accuracy.front() < 0.7 && accuracy.back() > 0.95 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
