#pragma once

#include <fmt/format.h>

#include <functional>
#include <span>
#include <string>

#include "lamina/matrix.h"

namespace lamina::cli {

/// Appends one cell's text, ready for CSV.
using CellWriter = std::function<void(fmt::memory_buffer& text, Index row, Index col)>;

/// An empty path is standard output. A failed write is an error, and leaves no file.
void write_csv(const std::string& path, std::span<const std::string> headings, Index rows,
               const CellWriter& append);

}  // namespace lamina::cli
