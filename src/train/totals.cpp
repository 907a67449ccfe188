#include "train/totals.h"

#include <vector>

#include "base/fail.h"

namespace lamina {

Metrics metrics_of(const Job& job, const Totals& totals, std::optional<double> variance) {
  require(totals.bad_labels == 0, "{} labels were not among the model's classes, 0 to {}",
          totals.bad_labels, job.graph.outputs() - 1);
  require(totals.divisor != 0, "every row has weight 0, so there is no loss to take");
  Metrics metrics = {.loss = totals.mean_loss()};
  (classifies(job.loss) ? metrics.accuracy : metrics.mse) = totals.score / totals.answers;
  if (variance) metrics.r2 = 1 - *metrics.mse / *variance;
  return metrics;
}

std::optional<double> target_variance(const Job& job, const Rows& rows) {
  const DataView& data = rows.data;
  const MatrixView targets = data.targets;
  if (classifies(job.loss) || targets.memory != Memory::host) return std::nullopt;
  // Around a row that counts, so that constant targets give exactly 0 and large ones lose nothing.
  const auto weight_of = [&](Index row) { return data.weights.empty() ? 1 : data.weights(row, 0); };
  Index origin = rows[0];
  for (Index i = 1; i < rows.count() && weight_of(origin) == 0; ++i) origin = rows[i];
  std::vector<double> sums(targets.cols);
  double squares = 0;
  double total_weight = 0;
  for (Index i = 0; i < rows.count(); ++i) {
    const Index row = rows[i];
    const double weight = weight_of(row);
    double row_squares = 0;
#pragma omp simd reduction(+ : row_squares)
    for (Index col = 0; col < targets.cols; ++col) {
      const double gap = double{targets(row, col)} - targets(origin, col);
      sums[col] += weight * gap;
      row_squares += gap * gap;
    }
    squares += weight * row_squares;
    total_weight += weight;
  }
  for (const double sum : sums) squares -= sum * sum / total_weight;
  const double variance = squares / (total_weight * static_cast<double>(targets.cols));
  return variance > 0 ? std::optional(variance) : std::nullopt;
}

}  // namespace lamina
