#include <algorithm>
#include <cmath>
#include <utility>

#include "data/schema/column_reader.h"
#include "data/schema/matching.h"
#include "lamina/schema.h"

namespace lamina {
namespace data {
namespace {

constexpr double day_seconds = 86400;

/// Weighted sums of distances from the first value. So a large offset costs no accuracy, and a
/// constant column has a deviation of exactly 0.
struct Moments {
  double origin = 0;
  double weight = 0;
  double sum = 0;
  double squares = 0;

  void add(double value, double row_weight) {
    if (weight == 0) origin = value;
    const double distance = value - origin;
    weight += row_weight;
    sum += row_weight * distance;
    squares += row_weight * distance * distance;
  }

  [[nodiscard]] double mean() const { return weight == 0 ? 0 : origin + sum / weight; }
  /// 0 if it is too small for float32, whose reciprocal would overflow.
  [[nodiscard]] double deviation() const {
    const double root =
        weight == 0 ? 0 : std::sqrt(std::max(squares - sum * sum / weight, 0.0) / weight);
    return root < FLT_MIN ? 0 : root;
  }
};

/// What the rows show of one column.
struct Tally {
  Moments moments;
  Column::Kind kind;
  bool times_vary = false;  ///< Of a date: its time of day.
  std::vector<bool> seen;   ///< Of each category.

  explicit Tally(const Column& column) : kind(column.kind), seen(column.categories.size()) {}

  void add(double value, double weight) {
    if (std::isnan(value)) return;
    if (kind == Column::Kind::category) {
      if (value != ColumnReader::unseen) seen[static_cast<Index>(value)] = true;
      return;
    }
    moments.add(value, weight);
    if (kind == Column::Kind::date)
      times_vary |= std::fmod(value - moments.origin, day_seconds) != 0;
  }
};

std::vector<Tally> tally(const Table& table, std::vector<ColumnReader> readers,
                         std::span<const Column> columns, const ChosenRows& rows,
                         MatrixView weights) {
  std::vector<Tally> tallies(columns.begin(), columns.end());
  for (Index i = 0; i < rows.size(); ++i) {
    const Index row = rows[i];
    const double weight = weights.empty() ? 1 : weights(row, 0);
    require(weight >= 0 && std::isfinite(weight),
            "row {} has weight {}, but a weight must be finite and not negative", row, weight);
    if (weight == 0) continue;
    const double* cells = TableState::of(table).cells.row(row);
    for (std::size_t col = 0; col < readers.size(); ++col)
      tallies[col].add(readers[col].read(cells, row), weight);
  }
  return tallies;
}

/// The day, the week and the year, as far as the dates go round them about twice or more.
std::vector<double> periods_in(const Tally& tally) {
  std::vector<double> periods;
  for (const double days : {1.0, 7.0, 365.2425}) {
    if (2 * tally.moments.deviation() >= days * day_seconds && (days > 1 || tally.times_vary))
      periods.push_back(days * day_seconds);
  }
  return periods;
}

void set_scale(Column& column, const Moments& moments, bool scale) {
  column.mean = scale ? moments.mean() : 0;
  column.deviation = scale && moments.deviation() > 0 ? moments.deviation() : 1;
}

void fit_feature(Column& column, const Tally& tally, bool scale) {
  if (column.kind == Column::Kind::category) {
    std::vector<std::string> seen;
    for (std::size_t i = 0; i < column.categories.size(); ++i) {
      if (tally.seen[i]) seen.push_back(std::move(column.categories[i]));
    }
    column.categories = std::move(seen);
    return;
  }
  const bool is_date = column.kind == Column::Kind::date;
  column.fill = tally.moments.mean();
  set_scale(column, tally.moments, scale || is_date);  // Seconds from 1970 are no use as they are.
  if (is_date) column.periods = periods_in(tally);
}

}  // namespace
}  // namespace data

Schema Schema::fitted(const Labelled& data, std::span<const Index> rows,
                      const SchemaFitOptions& options) const {
  const MatrixView weights = options.weights;
  require(weights.empty() || (weights.rows == data.table.rows() && weights.cols == 1 &&
                              weights.memory == Memory::host),
          "there are {} rows, but {} x {} weights", data.table.rows(), weights.rows, weights.cols);
  const data::ChosenRows chosen(data.table, rows);
  const auto tally = [&](const Table& table, const std::vector<Index>& positions,
                         const std::vector<Column>& columns) {
    return data::tally(table, data::readers_for(table, positions, columns, exact_text), columns,
                       chosen, weights);
  };

  Schema result = *this;
  const auto of_features = tally(data.table, data::feature_positions(*this, data), features);
  for (std::size_t i = 0; i < features.size(); ++i)
    data::fit_feature(result.features[i], of_features[i], options.scale_features);
  if (targets.empty() || !classes().empty()) return result;
  const auto of_targets =
      tally(data::target_table(data), data::target_positions(*this, data), targets);
  for (std::size_t i = 0; i < targets.size(); ++i)
    data::set_scale(result.targets[i], of_targets[i].moments, options.scale_targets);
  return result;
}

}  // namespace lamina
