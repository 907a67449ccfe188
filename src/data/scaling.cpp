#include <algorithm>
#include <cmath>
#include <vector>

#include "base/fail.h"
#include "lamina/model.h"

namespace lamina {
namespace {

/// For each column, the mean of term(x - centre[column]). Rows are visited in memory order.
template <class Term>
std::vector<double> column_means(MatrixView values, const std::vector<double>& centre, Term term) {
  std::vector<double> means(values.cols);
  for (Index row = 0; row < values.rows; ++row) {
    for (Index col = 0; col < values.cols; ++col) {
      means[col] += term(values(row, col) - centre[col]);
    }
  }
  for (double& mean : means) mean /= static_cast<double>(values.rows);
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

// Summing distances from the first row makes a constant column's mean exact, whatever its value.
std::vector<double> find_means(MatrixView values) {
  std::vector<double> means(values.data, values.data + values.cols);
  const std::vector<double> shifts = column_means(values, means, [](double x) { return x; });
  for (Index col = 0; col < values.cols; ++col) means[col] += shifts[col];
  return means;
}

// A subnormal deviation counts as none, since its reciprocal can overflow.
float deviation_of(double variance) {
  const auto deviation = static_cast<float>(std::sqrt(variance));
  return std::isnormal(deviation) ? deviation : 1.0f;
}

}  // namespace

Scaling standard_scaling(MatrixView values) {
  require(values.memory == Memory::host, "standard_scaling: the values must be in host memory");
  require(values.data != nullptr && values.rows > 0 && values.cols > 0,
          "standard_scaling: there are no values in this {} x {} view", values.rows, values.cols);

  const std::vector<double> means = find_means(values);
  // Floats cannot overflow a double sum, so only a bad mean calls for a search.
  if (!std::ranges::all_of(means, [](double mean) { return std::isfinite(mean); })) {
    require_finite(values);
  }

  Scaling scaling{.mean = std::vector<float>(means.begin(), means.end())};
  for (const double variance : column_means(values, means, [](double x) { return x * x; })) {
    scaling.deviation.push_back(deviation_of(variance));
  }
  return scaling;
}

}  // namespace lamina
