#include "data/schema/matching.h"

#include <algorithm>
#include <numeric>

#include "base/figures.h"

namespace lamina::data {
namespace {

void check_column(const Column& column, bool is_target) {
  const bool is_category = column.kind == Column::Kind::category;
  const auto positive = [](double x) { return std::isnormal(x) && x > 0; };
  require(
      column.position >= 0 && std::isfinite(column.mean) && positive(column.deviation) &&
          std::isfinite(column.fill.value_or(0)) && std::ranges::all_of(column.periods, positive) &&
          (is_category ? column.mean == 0 && column.deviation == 1 : column.categories.empty()) &&
          (column.kind == Column::Kind::date ? !is_target : column.periods.empty()),
      "the schema's settings for {} make no sense", column.title());
}

bool both_have_names(std::span<const Column> columns, const TableState& table) {
  return !table.names().empty() &&
         std::ranges::any_of(columns, [](const Column& column) { return !column.name.empty(); });
}

/// A column that had no name in the header must be where it was.
std::optional<Index> find_by_name(const Column& column, const TableState& table) {
  if (!column.name.empty()) return table.named(column.name);
  const bool there = column.position < table.cells.cols() && table.name(column.position).empty();
  return there ? std::optional(column.position) : std::nullopt;
}

std::vector<Index> by_name(std::span<const Column> columns, const TableState& table) {
  std::vector<Index> positions;
  std::vector<bool> taken(table.cells.cols());  // Names that differ in case could find one column.
  for (const Column& column : columns) {
    const auto position = find_by_name(column, table);
    if (!position || taken[*position]) {
      fail(ErrorKind::invalid_argument, "{} has no column {}, which the model needs; {}",
           table.source, quoted_excerpt(column.title()), table.list_names());
    }
    taken[*position] = true;
    positions.push_back(*position);
  }
  return positions;
}

std::vector<Index> as_before(std::span<const Column> columns, const TableState& table) {
  std::vector<Index> positions;
  for (const Column& column : columns) {
    require(column.position < table.cells.cols(), "{} has no column at position {}", table.source,
            column.position);
    positions.push_back(column.position);
  }
  return positions;
}

std::vector<Index> all_but(Index count, std::span<const Index> left_out) {
  std::vector<Index> positions(count);
  std::ranges::iota(positions, Index{0});
  for (const Index position : left_out) positions[position] = -1;
  std::erase(positions, -1);
  return positions;
}

/// The table may have all the columns of the training table, all but its targets, or the features
/// alone.
std::vector<Index> features_by_position(const Schema& schema, const Labelled& data) {
  const TableState& table = TableState::of(data.table);
  std::vector<Index> offered =
      all_but(table.cells.cols(), data.labels ? std::vector<Index>() : named_targets(data));
  const Index count = std::ssize(offered);
  std::vector<Index> gone;  // The training table's columns that are not on offer.
  if (count != schema.table_columns && !schema.separate_targets) {
    for (const Column& target : schema.targets) gone.push_back(target.position);
    std::ranges::sort(gone);
  }
  if (count + std::ssize(gone) != schema.table_columns) {
    require(count == std::ssize(schema.features),
            "{} has {} columns, to be matched by position, but the model takes {} features from a "
            "table of {}",
            table.source, count, schema.features.size(), schema.table_columns);
    return offered;
  }
  std::vector<Index> positions;
  for (const Column& feature : schema.features) {
    const Index before = std::ranges::lower_bound(gone, feature.position) - gone.begin();
    positions.push_back(offered[feature.position - before]);
  }
  return positions;
}

}  // namespace

void check_schema(const Schema& schema) {
  std::vector<Index> positions;
  for (const Column& feature : schema.features) {
    check_column(feature, false);
    positions.push_back(feature.position);
  }
  for (const Column& target : schema.targets) {
    check_column(target, true);
    require(target.kind != Column::Kind::category ||
                (schema.targets.size() == 1 && target.categories.size() >= 2),
            "a schema's classes must be at least two, in its only target");
    if (!schema.separate_targets) positions.push_back(target.position);
  }
  std::ranges::sort(positions);
  require(!schema.features.empty() && positions.back() < schema.table_columns &&
              std::ranges::adjacent_find(positions) == positions.end(),
          "a schema needs features, and a position for each column among its table's {}",
          schema.table_columns);
}

const Table& target_table(const Labelled& data) {
  if (!data.labels) return data.table;
  require(data.labels->rows() == data.table.rows(),
          "{} has {} rows of features, but {} has {} of targets{}",
          TableState::of(data.table).source, data.table.rows(), TableState::of(*data.labels).source,
          data.labels->rows(),
          std::abs(data.labels->rows() - data.table.rows()) == 1 ? " (see --header)" : "");
  return *data.labels;
}

std::vector<Index> named_targets(const Labelled& data) {
  std::vector<Index> positions;
  for (const std::string& target : data.targets) {
    const Index position = target_table(data).find(target);
    require(std::ranges::count(positions, position) == 0, "the target {} is named twice",
            quoted_excerpt(target));
    positions.push_back(position);
  }
  return positions;
}

std::vector<Index> feature_positions(const Schema& schema, const Labelled& data) {
  check_schema(schema);
  const TableState& table = TableState::of(data.table);
  return both_have_names(schema.features, table) ? by_name(schema.features, table)
                                                 : features_by_position(schema, data);
}

std::vector<Index> target_positions(const Schema& schema, const Labelled& data) {
  check_schema(schema);
  const TableState& table = TableState::of(target_table(data));
  if (!data.targets.empty()) {
    require(data.targets.size() == schema.targets.size(), "the model has {}, not {}",
            counted(std::ssize(schema.targets), "target"), data.targets.size());
    return named_targets(data);
  }
  const bool all_named = std::ranges::all_of(
      schema.targets, [&](const Column& target) { return table.named(target.name).has_value(); });
  if (all_named) return by_name(schema.targets, table);
  if (data.labels && table.cells.cols() == std::ssize(schema.targets))
    return all_but(table.cells.cols(), {});
  if (both_have_names(schema.targets, table)) return by_name(schema.targets, table);
  require(data.labels ? schema.separate_targets
                      : !schema.separate_targets && table.cells.cols() == schema.table_columns,
          "cannot tell where the targets are in {}; name their column, or a file of labels",
          table.source);
  return as_before(schema.targets, table);
}

ChosenRows::ChosenRows(const Table& table, std::span<const Index> list)
    : list_(list), size_(list.empty() ? table.rows() : std::ssize(list)) {
  if (list.empty()) return;
  const auto [least, most] = std::ranges::minmax(list);
  require(least >= 0 && most < table.rows(), "a table of {} rows has no row {}", table.rows(),
          least < 0 ? least : most);
}

}  // namespace lamina::data
