#pragma once

#include <span>
#include <string>
#include <vector>

#include "lamina/export.h"
#include "lamina/table.h"

namespace lamina {

/// One column in host memory that someone else owns, as of a data frame. A NaN is a gap.
struct ColumnView {
  std::string name = {};  ///< Empty in every column, for a table with no header.
  const double* values = nullptr;
  Index stride = 1;  ///< Elements from one row to the next.
  /// If there are any, each value is a position among them. They are read as the cells of a CSV
  /// file are, so they may spell numbers, dates and gaps.
  std::vector<std::string> texts = {};
  /// Takes every text but an empty one for a word, as suits the names of classes.
  bool verbatim = false;
};

/// A copy of these columns. `source` stands for it in messages.
LAMINA_API Table make_table(std::span<const ColumnView> columns, Index rows,
                            std::string source = "the table");

/// Whether values that vary over this range would have fewer than about 4,000 steps in float32, as
/// timestamps would. A Schema centres such a column before it is rounded.
LAMINA_API bool would_blur(double least, double most);

}  // namespace lamina
