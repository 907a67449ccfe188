#pragma once

#include <optional>
#include <string_view>

#include "data/array_values.h"
#include "data/input_stream.h"

namespace lamina::data {

/// Reads the rest of the header if `magic`, the four bytes already read, starts an IDX file.
std::optional<ArrayLayout> read_idx_header(InputStream& stream, std::string_view magic);

}  // namespace lamina::data
