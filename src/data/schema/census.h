#pragma once

#include <map>
#include <string>
#include <vector>

#include "data/table/table_state.h"

namespace lamina::data {

/// What one column holds.
struct Census {
  struct Count {
    Index cells = 0;
    Index distinct = 0;
  };

  Index numbers = 0;  ///< With no unit.
  Count words;        ///< All other cells but gaps and placeholders. Among them are:
  Index dates = 0;
  std::string unit;         ///< The commonest one, on
  Count with_unit;          ///< this many numbers.
  bool counts_rows = true;  ///< Whether it starts at a whole number and climbs by 1 in each row.

  [[nodiscard]] Index present() const { return numbers + words.cells; }
};

/// Of every column, in one pass over the rows.
std::vector<Census> take_census(const TableState& table);

/// How many cells of a column hold each number with no unit. It gives up after `most` + 1 numbers.
std::map<double, Index> count_numbers(const TableState& table, Index col, Index most);

}  // namespace lamina::data
