#pragma once

// Made-up data sets, for trying a network on a problem whose answer is known:
//
//   const Dataset rings = make_circles({.rows = 500, .seed = 1});
//
// One seed gives the same rows every time, and a longer set starts with the rows of a shorter one.
// Rows come in no order, so slices of one set serve for training and for testing. `noise` is the
// deviation of normal noise; 0 gives the exact function.

#include <cstdint>
#include <functional>
#include <vector>

#include "lamina/data.h"
#include "lamina/export.h"

namespace lamina {

struct CirclesOptions {
  Index rows = 1000;
  double noise = 0.03;  ///< On each coordinate.
  double inner_radius = 0.8;
  std::uint64_t seed = 0;
};

/// Points on a ring of radius 1 (class 0) and on a smaller one (class 1), in turn. No straight line
/// parts them.
LAMINA_API Dataset make_circles(const CirclesOptions& options = {});

struct HimmelblauOptions {
  Index rows = 1000;
  double noise = 1;
  std::uint64_t seed = 0;
};

/// y = ((a² + b - 11)² + (a + b² - 7)²) / 100, for a and b uniform in ±6: a bowl with four dips.
LAMINA_API Dataset make_himmelblau(const HimmelblauOptions& options = {});

struct SaddleOptions {
  Index rows = 1000;
  double noise = 0.01;
  std::uint64_t seed = 0;
};

/// y = 2a² - b², for standard normal a and b. No plane does better than the mean.
LAMINA_API Dataset make_saddle(const SaddleOptions& options = {});

struct PolynomialOptions {
  Index rows = 200;
  std::vector<double> weights = {5, 1.2, -3.4, 5.6};
  Index features = 4;  ///< It may be more or fewer than the weights, and changes no x or y.
  double noise = 0.1;
  std::uint64_t seed = 0;
};

/// y = Σ weights[k] xᵏ / k!, for a standard normal x. Feature k is xᵏ / k!, so the first is 1, and
/// a linear layer with no bias should find the weights.
LAMINA_API Dataset make_polynomial(const PolynomialOptions& options = {});

struct LinearOptions {
  Index rows = 120;
  Index features = 200;
  double weight = 0.01;
  double bias = 0.05;
  double noise = 0.01;
  std::uint64_t seed = 0;
};

/// y = bias + weight Σx, for standard normal features. With fewer rows than features it is easy to
/// overfit.
LAMINA_API Dataset make_linear(const LinearOptions& options = {});

struct CurveOptions {
  Index rows = 100;
  double first = 0;
  double last = 1;
  double jitter = 0;  ///< The noise is uniform in ± this.
  std::uint64_t seed = 0;
};

/// y = curve(x), for evenly spaced x from `first` to `last`. Unlike the others, it is in order.
LAMINA_API Dataset make_curve(const std::function<double(double)>& curve,
                              const CurveOptions& options = {});

}  // namespace lamina
