#include "diagnosis/errors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "backend/reference/losses.h"
#include "lamina/model.h"

namespace lamina::diagnostics {
namespace {

constexpr std::size_t neighbours = 5;

reference::LossResult loss_for(const Loss& loss, MatrixView outputs, const DataView& data) {
  const auto table = [](MatrixView view) {
    return reference::tabulate(view.rows, view.cols, view);
  };
  return reference::compute_loss(loss, table(outputs), table(data.targets), table(data.weights));
}

double energy(const reference::Table& table) {
  return std::inner_product(table.values.begin(), table.values.end(), table.values.begin(), 0.0);
}

/// Standardised, with a feature in each row, so that distances are found along a row.
Matrix coordinates(MatrixView features) {
  const Scaling scaling = standard_scaling(features);
  Matrix result(features.cols, features.rows);
  for (Index row = 0; row < features.rows; ++row) {
    for (Index col = 0; col < features.cols; ++col)
      result(col, row) = (features(row, col) - scaling.mean[col]) / scaling.deviation[col];
  }
  return result;
}

void find_distances(const Matrix& points, Index from, std::span<float> distances) {
  std::ranges::fill(distances, 0);
  for (Index axis = 0; axis < points.rows(); ++axis) {
    const float* line = points.data() + axis * points.cols();
    const float origin = line[from];
#pragma omp simd
    for (std::size_t i = 0; i < distances.size(); ++i)
      distances[i] += (line[i] - origin) * (line[i] - origin);
  }
}

struct Neighbour {
  float distance = HUGE_VALF;
  Index row = -1;
};

/// A row's copies are not its neighbours: they would share its noise.
std::array<Neighbour, neighbours> nearest(std::span<const float> distances) {
  std::array<Neighbour, neighbours> found;
  for (Index row = 0; row < std::ssize(distances); ++row) {
    const float distance = distances[row];
    if (!(distance < found.back().distance) || distance == 0) continue;
    std::size_t place = neighbours - 1;
    for (; place > 0 && distance < found[place - 1].distance; --place)
      found[place] = found[place - 1];
    found[place] = {distance, row};
  }
  return found;
}

/// For each row, the sum of its neighbours' errors.
reference::Table errors_nearby(MatrixView features, const reference::Table& errors) {
  const Matrix points = coordinates(features);
  std::vector<float> distances(features.rows);
  reference::Table sums{errors.rows, errors.cols};
  for (Index row = 0; row < errors.rows; ++row) {
    find_distances(points, row, distances);
    for (const Neighbour& other : nearest(distances)) {
      for (Index col = 0; col < errors.cols && other.row >= 0; ++col)
        sums(row, col) += errors(other.row, col);
    }
  }
  return sums;
}

}  // namespace

double relative_error(const Loss& loss, MatrixView outputs, const DataView& sample, Index rows) {
  Totals all;
  std::vector<Totals> each;
  for (Index row = 0; row < sample.rows(); ++row)
    all.add(each.emplace_back(loss_for(loss, outputs.slice(row, 1), sample.slice(row, 1)).totals));
  double squares = 0;
  for (const Totals& one : each) squares += std::pow(one.loss - all.mean_loss() * one.divisor, 2);
  if (all.loss == 0) return 0;
  return std::sqrt(squares * static_cast<double>(sample.rows()) / static_cast<double>(rows)) /
         all.loss;
}

Pattern missed_pattern(const Loss& loss, MatrixView outputs, std::span<const float> baseline,
                       const DataView& sample) {
  constexpr double most_work = 1 << 25;  // Multiplications, to compare every pair.
  const auto affordable = static_cast<Index>(std::sqrt(most_work / sample.features.cols));
  const DataView rows = sample.slice(0, std::min(sample.rows(), affordable));
  if (rows.rows() <= Index{neighbours}) return {};
  const auto model = loss_for(loss, outputs.slice(0, rows.rows()), rows);
  const auto constant = loss_for(loss, {baseline.data(), rows.rows(), outputs.cols, 0}, rows);
  const reference::Table& errors = model.gradient;
  const reference::Table nearby = errors_nearby(rows.features, errors);

  const double agreement =
      std::inner_product(errors.values.begin(), errors.values.end(), nearby.values.begin(), 0.0);
  const double share = agreement * agreement / (energy(errors) * energy(nearby));
  if (!(agreement > 0 && std::isfinite(share))) return {rows.rows()};
  // L1's slopes never shrink, a smoothed loss never reaches 0, and a classifier may be right but
  // unsure. So the least of three measures says how much error is left.
  double left = std::fmin(energy(errors) / energy(constant.gradient),
                          model.totals.loss / constant.totals.loss);
  const auto wrong = [](const Totals& totals) { return totals.answers - totals.score; };
  if (classifies(loss)) left = std::fmin(left, wrong(model.totals) / wrong(constant.totals));
  return {rows.rows(), share, share * left};
}

}  // namespace lamina::diagnostics
