#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "data/file_errors.h"
#include "data/table/cells.h"
#include "data/table/text.h"
#include "lamina/table.h"

namespace lamina {

/// What a Table holds.
struct TableState {
  TableState(std::string source_name, Index cols)
      : source(std::move(source_name)), cells(cols), texts(cols) {}

  static const TableState& of(const Table& table) { return *table.state_; }
  /// Null if the table has other copies.
  static TableState* sole_owner(Table& table) {
    return table.state_.use_count() == 1 ? table.state_.get() : nullptr;
  }
  static Table share(TableState state) {
    return Table(std::make_shared<TableState>(std::move(state)));
  }

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  /// Empty if the column has none.
  [[nodiscard]] std::string_view name(Index col) const {
    return names_.empty() ? std::string_view() : names_[col];
  }
  /// The names must be UTF-8.
  void set_names(std::vector<std::string> names);
  /// The column spelt just so or, failing that, in another case. Refuses a name that two have.
  [[nodiscard]] std::optional<Index> named(std::string_view name) const;
  /// The same, or else the column at that position.
  [[nodiscard]] std::optional<Index> named_or_at(std::string_view name_or_position) const;
  /// The names, or that there are none, for a message.
  [[nodiscard]] std::string list_names() const;

  /// Rows must be noted in order.
  void note_line(Index row, Index line);
  /// As an editor counts, from 1; or, in an array, as NumPy does.
  [[nodiscard]] std::string place(Index row, Index col) const;
  [[nodiscard]] std::string spelling(Index row, Index col) const;

  /// Throws "SOURCE: line 7, column 2 (age): 'CELL' FAULT".
  [[noreturn]] void refuse_cell(Index row, Index col, std::string_view fault) const;

  std::string source;
  data::Cells cells;
  std::vector<std::vector<data::Text>> texts;  ///< Each column's, in order of appearance.
  DateOrder dates = DateOrder::unknown;
  std::vector<std::string> missing;
  bool grouping_points = false;
  Remarks remarks;

 private:
  struct Landmark {
    Index row;
    Index line;
  };

  std::vector<std::string> names_;
  std::unordered_map<std::string, std::vector<Index>> by_key_;
  std::vector<Landmark> landmarks_;  // Between two, each row takes one line.
};

}  // namespace lamina
