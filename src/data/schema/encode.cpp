#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/figures.h"
#include "base/host_memory.h"
#include "data/schema/column_reader.h"
#include "data/schema/matching.h"
#include "lamina/schema.h"

namespace lamina {
namespace data {
namespace {

float narrow(double value, const ColumnReader& source, Index row) {
  if (std::abs(value) > FLT_MAX) source.refuse(row, "is too far from the training values");
  return static_cast<float>(value);
}

/// Writes a table's rows as a model's inputs, and counts what it has to make up for.
class FeatureEncoder {
 public:
  FeatureEncoder(const Schema& schema, const Labelled& data)
      : columns_(schema.features),
        readers_(
            readers_for(data.table, feature_positions(schema, data), columns_, schema.exact_text)),
        flaws_(columns_.size()) {}

  /// `inputs` starts as zeros.
  void encode(const double* cells, Index row, float* inputs) {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      const double value = readers_[i].read(cells, row);
      if (column.kind == Column::Kind::category) {
        put_category(i, value, row, inputs);
        inputs += column.width();
        continue;
      }
      const double filled = std::isnan(value) ? fill(i, row) : value;
      *inputs++ = narrow((filled - column.mean) / column.deviation, readers_[i], row);
      if (column.kind == Column::Kind::date) inputs = put_phases(column, value, inputs);
    }
  }

  void report(Remarks& remarks) const {
    constexpr Index most_named = 5;
    std::string gaps;
    Index gappy_columns = 0;
    Index other_gaps = 0;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const Flaws& flaws = flaws_[i];
      if (flaws.unseen > 0) {
        remarks.push_back(fmt::format("{} has {} unseen in training, such as {}, read as gaps",
                                      title(i), counted(flaws.unseen, "value"),
                                      quoted_excerpt(flaws.first_unseen)));
      }
      if (flaws.gaps == 0) continue;
      if (++gappy_columns > most_named) {
        other_gaps += flaws.gaps;
      } else {
        gaps += fmt::format("{}{} in {}", gaps.empty() ? "" : ", ", counted(flaws.gaps, "gap"),
                            title(i));
      }
    }
    if (other_gaps > 0) gaps += fmt::format(", {} in other columns", other_gaps);
    if (!gaps.empty())
      remarks.push_back("filled " + gaps + ", with the training mean or as no category");
  }

 private:
  struct Flaws {
    Index gaps = 0;
    Index unseen = 0;
    std::string first_unseen;
  };

  [[nodiscard]] std::string title(std::size_t i) const {
    return columns_[i].name.empty() ? columns_[i].title() : quoted_excerpt(columns_[i].name);
  }

  double fill(std::size_t i, Index row) {
    if (!columns_[i].fill)
      readers_[i].refuse(row, "cannot be filled, as the model has no value for it");
    ++flaws_[i].gaps;
    return *columns_[i].fill;
  }

  void put_category(std::size_t i, double index, Index row, float* inputs) {
    if (std::isnan(index)) {
      ++flaws_[i].gaps;
    } else if (index == ColumnReader::unseen) {
      if (flaws_[i].unseen++ == 0) flaws_[i].first_unseen = readers_[i].spelling(row);
    } else if (columns_[i].categories.size() == 2) {
      inputs[0] = index == 0 ? -1 : 1;
    } else {
      inputs[static_cast<Index>(index)] = 1;
    }
  }

  static float* put_phases(const Column& column, double seconds, float* inputs) {
    for (const double period : column.periods) {
      const double angle = 2 * std::numbers::pi * seconds / period;
      *inputs++ = std::isnan(seconds) ? 0 : static_cast<float>(std::sin(angle));
      *inputs++ = std::isnan(seconds) ? 0 : static_cast<float>(std::cos(angle));
    }
    return inputs;
  }

  const std::vector<Column>& columns_;
  std::vector<ColumnReader> readers_;
  std::vector<Flaws> flaws_;
};

/// `spent` is null, or the table's own cells, to be given back as the rows pass.
Matrix encode_rows(const Schema& schema, const Labelled& data, std::span<const Index> list,
                   Remarks* remarks, Cells* spent) {
  const ChosenRows rows(data.table, list);
  FeatureEncoder encoder(schema, data);
  require_host_memory(rows.size() * schema.inputs() * Index{sizeof(float)}, "the encoded features");
  Matrix inputs(rows.size(), schema.inputs());
  for (Index i = 0; i < rows.size(); ++i) {
    if (spent) spent->forget_before(rows[i]);
    encoder.encode(TableState::of(data.table).cells.row(rows[i]), rows[i],
                   inputs.data() + i * inputs.cols());
  }
  if (remarks) encoder.report(*remarks);
  return inputs;
}

std::vector<ColumnReader> target_readers(const Schema& schema, const Labelled& data) {
  return readers_for(target_table(data), target_positions(schema, data), schema.targets,
                     schema.exact_text);
}

}  // namespace
}  // namespace data

Index Column::width() const {
  if (kind != Kind::category) return 1 + 2 * std::ssize(periods);
  return categories.size() == 2 ? 1 : std::ssize(categories);
}

std::string Column::title() const {
  return name.empty() ? fmt::format("the column at position {}", position) : name;
}

Index Schema::inputs() const {
  Index count = 0;
  for (const Column& feature : features) count += feature.width();
  return count;
}

Index Schema::outputs() const {
  return classes().empty() ? std::ssize(targets) : std::ssize(classes());
}

std::span<const std::string> Schema::classes() const {
  if (targets.empty()) return {};
  return targets.front().categories;
}

TableOptions Schema::table_options(TableOptions options) const {
  options.missing.insert(options.missing.end(), missing.begin(), missing.end());
  options.doubts_points = options.doubts_points || grouping_points;
  for (const Column& feature : features) {
    if (!feature.name.empty()) options.names.push_back(feature.name);
    options.values.insert(options.values.end(), feature.categories.begin(),
                          feature.categories.end());
  }
  return options;
}

std::vector<Index> Schema::labelled_rows(const Labelled& data, Remarks* remarks) const {
  std::vector<data::ColumnReader> readers = data::target_readers(*this, data);
  const TableState& table = TableState::of(data::target_table(data));
  std::vector<Index> rows;
  rows.reserve(table.cells.rows());
  for (Index row = 0; row < table.cells.rows(); ++row) {
    const auto lacks = [&](data::ColumnReader& reader) {
      return std::isnan(reader.read(table.cells.row(row), row));
    };
    if (std::ranges::none_of(readers, lacks)) rows.push_back(row);
  }
  if (rows.empty()) data::refuse(table.source, "no row has a target");
  if (const Index lacking = table.cells.rows() - std::ssize(rows); lacking > 0 && remarks)
    remarks->push_back(fmt::format("left out {} with no target", counted(lacking, "row")));
  return rows;
}

Matrix Schema::encode_features(const Table& table, std::span<const Index> rows,
                               Remarks* remarks) const {
  return data::encode_rows(*this, {table}, rows, remarks, nullptr);
}

Matrix Schema::encode_targets(const Labelled& data, std::span<const Index> rows) const {
  std::vector<data::ColumnReader> readers = data::target_readers(*this, data);
  const data::Cells& cells = TableState::of(data::target_table(data)).cells;
  const data::ChosenRows chosen(data.table, rows);
  const bool has_classes = !classes().empty();
  Matrix values(chosen.size(), std::ssize(targets));
  for (Index i = 0; i < chosen.size(); ++i) {
    for (Index col = 0; col < values.cols(); ++col) {
      const Index row = chosen[i];
      const double value = readers[col].read(cells.row(row), row);
      if (std::isnan(value)) readers[col].refuse(row, "is no target");
      if (has_classes && value == data::ColumnReader::unseen)
        readers[col].refuse(row, "is a class that the model was not trained on");
      values(i, col) = data::narrow(value - targets[col].mean, readers[col], row);
    }
  }
  return values;
}

Dataset Schema::encode(Labelled data, std::span<const Index> rows, Remarks* remarks) const {
  Matrix target_values = encode_targets(data, rows);
  TableState* owned = std::ranges::is_sorted(rows) ? TableState::sole_owner(data.table) : nullptr;
  return {data::encode_rows(*this, data, rows, remarks, owned ? &owned->cells : nullptr),
          std::move(target_values)};
}

}  // namespace lamina
