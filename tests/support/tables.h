#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lamina/schema.h"
#include "lamina/table.h"
#include "support/temporary_folder.h"

namespace lamina::testing {

/// Reads `bytes` as a file named t.csv.
inline Table table_of(std::string_view bytes, const TableOptions& options = {}) {
  const TemporaryFolder folder;
  return read_table(write_file(folder / "t.csv", bytes), options);
}

/// A table whose target is named y.
inline Labelled labelled(std::string_view bytes, TableOptions options = {}) {
  options.targets = {"y"};
  return {table_of(bytes, options), {"y"}};
}

inline std::string repeated(std::string_view text, Index times) {
  std::string all;
  for (Index i = 0; i < times; ++i) all += text;
  return all;
}

/// The names, if any, and the cells, as in "a|b/1|2/".
inline std::string cells_of(const Table& table) {
  std::string text;
  const auto end_of = [&](Index col) { return col + 1 == table.cols() ? "/" : "|"; };
  for (Index col = 0; col < std::ssize(table.names()); ++col)
    text += table.names()[col] + end_of(col);
  for (Index row = 0; row < table.rows(); ++row) {
    for (Index col = 0; col < table.cols(); ++col) text += table.text(row, col) + end_of(col);
  }
  return text;
}

}  // namespace lamina::testing
