// One linear layer with too few features, enough and too many, and then weight decay as a cure.
//
// The cubic with 8 or 20 features looks overfitted but is not: its training loss is higher too. Its
// features are nearly collinear, so SGD has not finished. The 200 features on 20 rows do overfit.

#include <algorithm>
#include <cmath>

#include "trials.h"

using namespace tutorials;

namespace {

/// Among the weights that both the model and the cubic have.
double largest_weight_error(const Run& run) {
  const std::vector<double> truth = PolynomialOptions().weights;
  const std::vector<float> found = run.model.tensor("0.weight").values;
  double largest = 0;
  for (std::size_t k = 0; k < std::min(truth.size(), found.size()); ++k)
    largest = std::max(largest, std::abs(found[k] - truth[k]));
  return largest;
}

double weight_norm(const Run& run) { return norm(run.model.tensor("0.weight").values); }

Runs fit_cubic(Index features) {
  return repeat([&](std::uint64_t seed) {
    const Dataset data = make_polynomial({.rows = 200, .features = features, .seed = seed});
    const Linear layer = {.width = 1, .bias = false};
    return Trial(data.view().slice(0, 100), data.view().slice(100, 100),
                 {.model = sequential(features, {layer}, {.seed = seed}),
                  .optimizer = SGD{.lr = 0.01},
                  .fit = {.epochs = 400, .batch_size = 10}});
  });
}

Runs fit_wide(double decay) {
  return repeat([&](std::uint64_t seed) {
    const Dataset data = make_linear({.rows = 120, .features = 200, .seed = seed});
    const Initializer start = {Initializer::Scheme::normal, 1, seed};
    return Trial(data.view().slice(0, 20), data.view().slice(20, 100),
                 {.model = sequential(200, {Linear{1}}, start),
                  .optimizer = SGD{.lr = 0.015, .weight_decay = decay},
                  .fit = {.epochs = 100, .batch_size = 5}});
  });
}

}  // namespace

int main() try {
  for (const Index features : {2, 4, 8, 20}) {
    const std::string name = "cubic, " + std::to_string(features) + " features";
    const Runs runs = fit_cubic(features);
    show_losses(name, runs);
    show(name + ": largest weight error", each(runs, largest_weight_error));
  }
  for (const int decay : {0, 6}) {
    const std::string name = "weight decay " + std::to_string(decay);
    const Runs runs = fit_wide(decay);
    show_losses(name, runs);
    show(name + ": weight norm", each(runs, weight_norm));
  }
} catch (const std::exception& error) {
  return complain(error);
}
