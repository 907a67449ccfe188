#include "backend/reference/layers.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/philox.h"

namespace lamina::reference {
namespace {

using std::numbers::pi;

struct Point {
  double value;
  double slope;
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double softplus(double x) { return x > 700 ? x : std::log1p(std::exp(x)); }

double square(double x) { return x * x; }

Point gelu(double x) {
  const double distribution = std::erfc(-x / std::numbers::sqrt2) / 2;
  return {x * distribution, distribution + x * std::exp(-x * x / 2) / std::sqrt(2 * pi)};
}

Point gelu_tanh(double x) {
  const double k = std::sqrt(2 / pi);
  const double t = std::tanh(k * (x + 0.044715 * x * x * x));
  return {x * (1 + t) / 2, (1 + t) / 2 + x * (1 - t * t) * k * (1 + 3 * 0.044715 * x * x) / 2};
}

Point mish(double x) {
  const double t = std::tanh(softplus(x));
  return {x * t, t + x * (1 - t * t) * sigmoid(x)};
}

Point evaluate(Activation activation, double x) {
  const double p = activation.parameter;
  switch (activation.kind) {
    case ActivationKind::identity: break;
    case ActivationKind::relu: return x <= 0 ? Point{0, 0} : Point{x, 1};
    case ActivationKind::leaky_relu: return x > 0 ? Point{x, 1} : Point{p * x, p};
    case ActivationKind::sigmoid: return {sigmoid(x), sigmoid(x) * (1 - sigmoid(x))};
    case ActivationKind::tanh: return {std::tanh(x), 1 - square(std::tanh(x))};
    case ActivationKind::softplus: return {softplus(x), sigmoid(x)};
    case ActivationKind::silu: return {x * sigmoid(x), sigmoid(x) * (1 + x * (1 - sigmoid(x)))};
    case ActivationKind::gelu: return gelu(x);
    case ActivationKind::gelu_tanh: return gelu_tanh(x);
    case ActivationKind::elu:
      return x > 0 ? Point{x, 1} : Point{p * std::expm1(x), p * std::exp(x)};
    case ActivationKind::mish: return mish(x);
    case ActivationKind::sine: return {std::sin(p * x), p * std::cos(p * x)};
  }
  return {x, 1};
}

/// The gradient for x, given the one for x standardised by its own column statistics. This is the
/// chain rule through the variance and the mean, as in Ioffe and Szegedy's paper.
Table through_standardization(const Table& x, const Table& d_standard, double eps) {
  const ColumnStatistics batch = column_statistics(x);
  const auto n = static_cast<double>(x.rows);
  Table dx{x.rows, x.cols};
  for (Index col = 0; col < x.cols; ++col) {
    const double mean = batch.mean(0, col);
    const double deviation = std::sqrt(batch.variance(0, col) + eps);
    double d_variance = 0;
    double d_mean = 0;
    for (Index row = 0; row < x.rows; ++row) {
      d_variance -= d_standard(row, col) * (x(row, col) - mean) / (2 * std::pow(deviation, 3));
      d_mean -= d_standard(row, col) / deviation;
    }
    for (Index row = 0; row < x.rows; ++row) {
      dx(row, col) =
          d_standard(row, col) / deviation + d_variance * 2 * (x(row, col) - mean) / n + d_mean / n;
    }
  }
  return dx;
}

}  // namespace

Table activate(Activation activation, const Table& x) {
  return tabulate(x, [&](Index row, Index col) { return evaluate(activation, x(row, col)).value; });
}

Table slopes(Activation activation, const Table& x) {
  return tabulate(x, [&](Index row, Index col) { return evaluate(activation, x(row, col)).slope; });
}

Table dropout_factors(const Table& like, float rate, std::uint64_t seed, Index layer, Index step) {
  const auto word = [](Index value) { return static_cast<std::uint32_t>(value); };
  return tabulate(like, [&](Index row, Index col) {
    const RandomWords words =
        philox({word(col / 4), word(row), word(layer + (step >> 32) * 65536), word(step)}, seed);
    const bool dropped = words.at(col % 4) < std::floor(double{rate} * 0x1p32);
    return dropped ? 0 : 1 / (1 - double{rate});
  });
}

Table softmax(const Table& logits) {
  Table result = logits;
  for (Index row = 0; row < logits.rows; ++row) {
    double largest = -HUGE_VAL;
    double sum = 0;
    for (Index col = 0; col < logits.cols; ++col) largest = std::max(largest, logits(row, col));
    for (Index col = 0; col < logits.cols; ++col) sum += std::exp(logits(row, col) - largest);
    for (Index col = 0; col < logits.cols; ++col) {
      result(row, col) = std::exp(logits(row, col) - largest) / sum;
    }
  }
  return result;
}

ColumnStatistics column_statistics(const Table& x) {
  const auto column_means = [](const Table& table) {
    Table means = column_sums(table);
    for (double& mean : means.values) mean /= static_cast<double>(table.rows);
    return means;
  };
  const Table mean = column_means(x);
  return {mean, column_means(tabulate(
                    x, [&](Index row, Index col) { return square(x(row, col) - mean(0, col)); }))};
}

Table standardize_columns(const Table& x, const ColumnStatistics& statistics, double eps) {
  return tabulate(x, [&](Index row, Index col) {
    return (x(row, col) - statistics.mean(0, col)) / std::sqrt(statistics.variance(0, col) + eps);
  });
}

Table standardize_rows(const Table& x, double eps) {
  const Table columns = transposed(x);
  return transposed(standardize_columns(columns, column_statistics(columns), eps));
}

void track(const Table& x, double momentum, ColumnStatistics& running) {
  const ColumnStatistics batch = column_statistics(x);
  const auto n = static_cast<double>(x.rows);
  for (Index col = 0; col < x.cols; ++col) {
    const double unbiased = batch.variance(0, col) * n / (n - 1);
    running.mean(0, col) = (1 - momentum) * running.mean(0, col) + momentum * batch.mean(0, col);
    running.variance(0, col) = (1 - momentum) * running.variance(0, col) + momentum * unbiased;
  }
}

NormGradients batch_norm_gradients(const Table& x, const Table& weight, const Table& dy,
                                   double eps) {
  return {through_standardization(x, times(dy, weight), eps),
          column_sums(times(dy, standardize_columns(x, column_statistics(x), eps))),
          column_sums(dy)};
}

NormGradients layer_norm_gradients(const Table& x, const Table& weight, const Table& dy,
                                   double eps) {
  return {transposed(through_standardization(transposed(x), transposed(times(dy, weight)), eps)),
          column_sums(times(dy, standardize_rows(x, eps))), column_sums(dy)};
}

}  // namespace lamina::reference
