#include <algorithm>
#include <cmath>
#include <vector>

#include "base/fail.h"
#include "lamina/data.h"

namespace lamina {
namespace {

/// For each column, the mean of term(x - centre[column]). Rows are visited in memory order.
template <class Term>
std::vector<double> column_means(MatrixView values, MatrixView weights,
                                 const std::vector<double>& centre, Term term) {
  std::vector<double> means(values.cols);
  double total = 0;
  for (Index row = 0; row < values.rows; ++row) {
    const double weight = weights.empty() ? 1 : weights(row, 0);
    total += weight;
    for (Index col = 0; col < values.cols; ++col) {
      means[col] += weight * term(values(row, col) - centre[col]);
    }
  }
  for (double& mean : means) mean /= total;
  return means;
}

void require_finite(MatrixView values) {
  for (Index row = 0; row < values.rows; ++row) {
    for (Index col = 0; col < values.cols; ++col) {
      require(std::isfinite(values(row, col)),
              "standard_scaling: row {}, column {} is {}; fill or drop such values first", row, col,
              values(row, col));
    }
  }
}

// Summing distances from a row that counts makes a constant column's mean exact, whatever its
// value.
std::vector<double> find_means(MatrixView values, MatrixView weights) {
  Index origin = 0;
  while (origin < weights.rows && weights(origin, 0) == 0) ++origin;
  require(origin < values.rows, "standard_scaling: every row has weight 0");
  const float* first = values.slice(origin, 1).data;
  std::vector<double> means(first, first + values.cols);
  const std::vector<double> shifts =
      column_means(values, weights, means, [](double x) { return x; });
  for (Index col = 0; col < values.cols; ++col) means[col] += shifts[col];
  return means;
}

// A subnormal deviation counts as none, since its reciprocal can overflow.
float deviation_of(double variance) {
  const auto deviation = static_cast<float>(std::sqrt(variance));
  return std::isnormal(deviation) ? deviation : 1.0f;
}

}  // namespace

Scaling standard_scaling(MatrixView values, MatrixView weights) {
  require(weights.rows == 0 ||
              (weights.rows == values.rows && weights.cols == 1 && weights.memory == Memory::host),
          "standard_scaling: the weights must be one column in host memory, with {} rows",
          values.rows);
  require(values.memory == Memory::host, "standard_scaling: the values must be in host memory");
  require(values.data != nullptr && values.rows > 0 && values.cols > 0,
          "standard_scaling: there are no values in this {} x {} view", values.rows, values.cols);

  const std::vector<double> means = find_means(values, weights);
  // Floats cannot overflow a double sum, so only a bad mean calls for a search.
  if (!std::ranges::all_of(means, [](double mean) { return std::isfinite(mean); })) {
    require_finite(values);
    require_finite(weights);
  }

  Scaling scaling{.mean = std::vector<float>(means.begin(), means.end())};
  for (const double variance :
       column_means(values, weights, means, [](double x) { return x * x; })) {
    scaling.deviation.push_back(deviation_of(variance));
  }
  return scaling;
}

}  // namespace lamina
