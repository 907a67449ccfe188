#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "data/table/row_splitter.h"
#include "data/table/text.h"
#include "lamina/table.h"

namespace lamina::data {

/// How a text file is written.
struct TextLayout {
  char separator = ',';
  std::vector<std::string> names;    ///< Empty with no header.
  std::vector<NumberStyle> numbers;  ///< One for each column.
  std::vector<char> codes;           ///< For each column, whether it has words among its numbers.
  TextPosition body;                 ///< Where the first row of data is.
  Remarks remarks;

  [[nodiscard]] Index cols() const { return std::ssize(numbers); }
};

/// Works that out from `head`, the file's first whole lines. docs/tables.md gives the rules.
TextLayout find_layout(const std::filesystem::path& source, const std::string& head,
                       const TableOptions& options);

/// interpret(), but it refuses a cell that is not UTF-8. `col` counts from 0.
Text interpret_at(const std::filesystem::path& source, Index line, Index col,
                  std::string_view spelling, NumberStyle style);

}  // namespace lamina::data
