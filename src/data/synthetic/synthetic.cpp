#include "lamina/synthetic.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "base/draws.h"
#include "base/fail.h"
#include "base/host_memory.h"
#include "formulas/shuffle.h"
#include "graph/graph.h"

namespace lamina {
namespace {

/// No starting weight comes from this stream, so a model may have its data's seed.
constexpr std::uint32_t data_stream = 0x4000;

void check_noise(double noise) {
  require(noise >= 0 && std::isfinite(noise), "the noise must be 0 or more, and finite, not {}",
          noise);
}

/// `make_row(row, features, draws)` fills in a row's features and returns its target.
template <class MakeRow>
Dataset generate(Index rows, Index cols, std::uint64_t seed, MakeRow make_row) {
  require(rows >= 1 && rows <= max_rows, "a data set has 1 to {} rows, not {}", max_rows, rows);
  require(cols >= 1 && cols <= max_width, "a data set has 1 to {} features, not {}", max_width,
          cols);
  require_host_memory(rows * (cols + 1) * Index{sizeof(float)}, "the rows");
  Dataset data = {Matrix(rows, cols), Matrix(rows, 1)};
  Draws draws(data_stream, 0, seed);
  const auto is_finite = [](float value) { return std::isfinite(value); };
  for (Index row = 0; row < rows; ++row) {
    const std::span<float> features(&data.features(row, 0), cols);
    const float target = data.targets(row, 0) = static_cast<float>(make_row(row, features, draws));
    require(is_finite(target) && std::ranges::all_of(features, is_finite),
            "these settings give row {} a value that is not finite in float32", row);
  }
  return data;
}

double square(double x) { return x * x; }

}  // namespace

Dataset make_circles(const CirclesOptions& options) {
  check_noise(options.noise);
  require(options.inner_radius >= 0 && options.inner_radius < 1,
          "the inner radius must be at least 0 and under 1, not {}", options.inner_radius);
  return generate(options.rows, 2, options.seed, [&](Index row, std::span<float> x, Draws& draws) {
    const Index label = row % 2;
    const double radius = label == 1 ? options.inner_radius : 1;
    const double angle = std::numbers::pi * draws.uniform();
    draws.fill_normal(x, static_cast<float>(options.noise));
    x[0] += static_cast<float>(radius * std::cos(angle));
    x[1] += static_cast<float>(radius * std::sin(angle));
    return label;
  });
}

Dataset make_himmelblau(const HimmelblauOptions& options) {
  check_noise(options.noise);
  return generate(options.rows, 2, options.seed, [&](Index, std::span<float> x, Draws& draws) {
    draws.fill_uniform(x, 6);
    const double height = square(square(x[0]) + x[1] - 11) + square(x[0] + square(x[1]) - 7);
    return height / 100 + options.noise * draws.normal();
  });
}

Dataset make_saddle(const SaddleOptions& options) {
  check_noise(options.noise);
  return generate(options.rows, 2, options.seed, [&](Index, std::span<float> x, Draws& draws) {
    draws.fill_normal(x, 1);
    return 2 * square(x[0]) - square(x[1]) + options.noise * draws.normal();
  });
}

Dataset make_polynomial(const PolynomialOptions& options) {
  check_noise(options.noise);
  const auto make_row = [&](Index, std::span<float> powers, Draws& draws) {
    const double x = draws.normal();
    double y = options.noise * draws.normal();
    double power = 1;
    for (std::size_t k = 0; k < std::max(powers.size(), options.weights.size()); ++k) {
      if (k < powers.size()) powers[k] = static_cast<float>(power);
      if (k < options.weights.size()) y += options.weights[k] * power;
      power *= x / static_cast<double>(k + 1);
    }
    return y;
  };
  return generate(options.rows, options.features, options.seed, make_row);
}

Dataset make_linear(const LinearOptions& options) {
  check_noise(options.noise);
  const auto make_row = [&](Index, std::span<float> x, Draws& draws) {
    draws.fill_normal(x, 1);
    const double sum = std::ranges::fold_left(x, 0.0, std::plus());
    return options.bias + options.weight * sum + options.noise * draws.normal();
  };
  return generate(options.rows, options.features, options.seed, make_row);
}

Dataset make_curve(const std::function<double(double)>& curve, const CurveOptions& options) {
  check_noise(options.jitter);
  require(curve != nullptr, "make_curve needs a function");
  return generate(options.rows, 1, options.seed, [&](Index row, std::span<float> x, Draws& draws) {
    const auto steps = static_cast<double>(std::max<Index>(options.rows - 1, 1));
    x[0] = static_cast<float>(
        std::lerp(options.first, options.last, static_cast<double>(row) / steps));
    return curve(x[0]) + options.jitter * draws.uniform();
  });
}

}  // namespace lamina
