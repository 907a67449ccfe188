#pragma once

#include <vector>

#include "data/elements.h"
#include "data/input_stream.h"
#include "data/table/cells.h"
#include "lamina/matrix.h"

namespace lamina::data {

/// What a header says of the values that follow it.
struct ArrayLayout {
  std::vector<Index> shape;
  Encoding encoding;
  bool fortran_order = false;  ///< The first axis changes fastest, not the last.
};

/// Reads the rest of `stream`, which must hold exactly this array. The first axis gives the rows,
/// and the others are flattened in C order.
Matrix read_values(InputStream& stream, const ArrayLayout& layout);

/// The same in double. A NaN becomes a gap.
Cells read_cells(InputStream& stream, const ArrayLayout& layout);

}  // namespace lamina::data
