#pragma once

#include <cfloat>
#include <cmath>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/table/table_state.h"
#include "lamina/schema.h"

namespace lamina::data {

/// What two spellings share if they are one category. Unless `exact`, 1 and 1.0 are, and so are
/// "Yes" and "yes.". A padded number, such as 250.10, is only itself.
std::string category_key(const std::string& spelling, bool exact);

/// The same without that exception: what a padded number stands for where its twin is absent.
std::string value_key(const std::string& spelling, bool exact);

/// The order of day and month that a column's dates show, or that the table was told.
DateOrder shown_order(const TableState& table, Index position);

/// Reads a column of a table as a schema's column means it. Each text is looked up once, here.
class ColumnReader {
 public:
  /// What a category that the column lacks reads as.
  static constexpr double unseen = -1;

  ColumnReader(const TableState& table, Index position, const Column& column, bool exact_text);

  /// A number, a date's seconds or a category's index, or NaN for a gap. `cells` is that row.
  [[nodiscard]] double read(const double* cells, Index row) {
    const double cell = cells[position_];
    return takes_bare_ && std::abs(cell) <= FLT_MAX ? cell : read_other(cell, row);
  }

  [[noreturn]] void refuse(Index row, std::string_view fault) const {
    table_->refuse_cell(row, position_, fault);
  }
  [[nodiscard]] std::string spelling(Index row) const { return table_->spelling(row, position_); }

 private:
  static constexpr double unreadable = INFINITY;

  double read_other(double cell, Index row);
  [[nodiscard]] double number_in(const Text& text) const;
  [[nodiscard]] double category_of(const std::string& spelling) const;
  [[nodiscard]] std::string fault_of(const Text* text) const;

  const TableState* table_;
  Index position_;
  bool numeric_;
  bool takes_bare_;  // Numbers with no unit.
  const Column* column_;
  bool exact_text_;
  std::vector<double> of_text_;
  std::unordered_map<std::string, double> category_of_key_;
  std::unordered_map<double, double> category_of_number_;  // Those met so far.
};

std::vector<ColumnReader> readers_for(const Table& table, std::span<const Index> positions,
                                      std::span<const Column> columns, bool exact_text);

}  // namespace lamina::data
