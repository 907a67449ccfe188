#pragma once

#include <string>

#include "data/input_stream.h"
#include "lamina/table.h"

namespace lamina::data {

/// Reads the rest of `stream` as CSV or the like. `start` is what has been read from it already.
Table read_text_table(InputStream& stream, std::string start, const TableOptions& options);

}  // namespace lamina::data
