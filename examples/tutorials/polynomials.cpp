// Overfitting: polynomials through 20 noisy points of a square root. A higher degree always comes
// nearer to the points, but degree 3 is nearest to the curve that they came from.

#include <cmath>

#include "trials.h"

using namespace tutorials;

namespace {

constexpr Index points = 20;
constexpr Index probes = 200;

Dataset roots(const CurveOptions& options) {
  return make_curve([](double x) { return std::sqrt(x); }, options);
}

/// Polynomials of each degree up to `degree`, at every x. Gram and Schmidt's method makes them
/// orthonormal over the first `points` rows, so SGD finds their best sum in a few steps.
Matrix orthonormal_polynomials(const std::vector<float>& x, Index degree) {
  const Index rows = std::ssize(x);
  Matrix basis(rows, degree + 1);
  const auto mean_product = [&](Index a, Index b) {
    float sum = 0;
    for (Index row = 0; row < points; ++row) sum += basis(row, a) * basis(row, b);
    return sum / points;
  };
  for (Index k = 0; k <= degree; ++k) {
    for (Index row = 0; row < rows; ++row) basis(row, k) = k == 0 ? 1 : x[row] * basis(row, k - 1);
    for (Index lower = 0; lower < k; ++lower) {
      const float overlap = mean_product(k, lower);
      for (Index row = 0; row < rows; ++row) basis(row, k) -= overlap * basis(row, lower);
    }
    const float size = std::sqrt(mean_product(k, k));
    for (Index row = 0; row < rows; ++row) basis(row, k) /= size;
  }
  return basis;
}

/// The test is the true curve, between the points too.
Runs least_squares(Index degree) {
  const Dataset truth = roots({.rows = probes});
  std::vector<float> x;
  x.append_range(roots({.rows = points}).features.values());
  x.append_range(truth.features.values());
  const Matrix basis = orthonormal_polynomials(x, degree);
  const auto trial = [&](std::uint64_t seed) {
    const Dataset noisy = roots({.rows = points, .jitter = 0.1, .seed = seed});
    return Trial({basis.view().slice(0, points), noisy.targets},
                 {basis.view().slice(points, probes), truth.targets},
                 {.model = sequential(degree + 1, {Linear{.width = 1, .bias = false}}),
                  .optimizer = SGD{.lr = 0.25},
                  .fit = {.epochs = 40, .batch_size = FitOptions::all_rows}});
  };
  return repeat(trial, 25);
}

/// With no noise and the right degree, the coefficients come out exactly.
void recover_square() {
  const Dataset curve = make_curve([](double x) { return x * x; }, {.rows = points});
  Matrix powers(points, 2);
  for (Index row = 0; row < points; ++row) {
    const float x = powers(row, 0) = curve.features(row, 0);
    powers(row, 1) = x * x;
  }
  Model model = sequential(2, {Linear{1}});
  Trainer(model, MSE{}, SGD{.lr = 0.5, .momentum = 0.9})
      .fit({powers, curve.targets}, {.epochs = 500, .batch_size = FitOptions::all_rows});
  show("x^2: coefficient of x^2", {model.tensor("0.weight").values[1]});
  show("x^2: coefficient of x", {model.tensor("0.weight").values[0]});
  show("x^2: constant", {model.tensor("0.bias").values[0]});
}

}  // namespace

int main() try {
  Figure before;
  for (const Index degree : {1, 3, 10}) {
    const std::string name = "degree " + std::to_string(degree);
    const Runs runs = least_squares(degree);
    show(name + ": MSE on the points", train_loss(runs));
    if (!before.empty()) show(name + ": fall in that MSE", minus(before, train_loss(runs)));
    show(name + ": MSE on the true curve", test_loss(runs));
    before = train_loss(runs);
  }
  recover_square();
} catch (const std::exception& error) {
  return complain(error);
}
