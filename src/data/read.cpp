#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "data/array_values.h"
#include "data/crowding.h"
#include "data/file_errors.h"
#include "data/idx.h"
#include "data/input_stream.h"
#include "data/npy.h"
#include "data/table/table_state.h"
#include "data/table/text_table.h"
#include "lamina/data.h"
#include "lamina/table.h"

namespace lamina {
namespace data {
namespace {

constexpr std::string_view array_formats = "IDX and NPY files";
constexpr std::string_view all_formats = "CSV or TSV in UTF-8, IDX and NPY files";

[[noreturn]] void refuse_format(const std::filesystem::path& path, std::string_view contents,
                                std::string_view readable) {
  refuse(path, "looks like {}; only {}, plain or gzipped, are readable", contents, readable);
}

/// A file that has been read far enough to know its format.
struct OpenFile {
  InputStream stream;
  std::optional<ArrayLayout> array = {};
  std::string start = {};  ///< If it is no array, the bytes that have been read.
};

OpenFile open_file(const std::filesystem::path& path, Contents contents,
                   std::string_view readable) {
  std::error_code left_to_open;
  if (std::filesystem::is_directory(path, left_to_open)) refuse_format(path, "a folder", readable);

  OpenFile file = {InputStream(path)};
  const std::string magic = file.stream.read_up_to(4);
  if (auto layout = read_idx_header(file.stream, magic)) {
    if (layout->encoding.type == ElementType::u8 && contents == Contents::features)
      layout->encoding.type = ElementType::pixel;
    file.array = layout;
  } else {
    file.array = read_npy_header(file.stream, magic);
  }
  if (file.array) return file;
  if (magic.size() < 4) file.stream.finish();  // Gzip data that is cut short is not an empty file.
  file.start = magic + file.stream.read_up_to(256);
  if (readable == array_formats || !may_be_text(file.start))
    refuse_format(file.stream.path(), guess_contents(file.start), readable);
  return file;
}

Array array_of(Matrix values, const ArrayLayout& layout) {
  return {std::move(values), layout.encoding.type == ElementType::pixel,
          is_integral(layout.encoding.type)};
}

Array read_array(OpenFile& file) {
  return array_of(read_values(file.stream, *file.array), *file.array);
}

TableState read_exactly(OpenFile& file) {
  Cells cells = read_cells(file.stream, *file.array);
  TableState table(file.stream.path().string(), cells.cols());
  table.cells = std::move(cells);
  return table;
}

/// Each column's range, without its NaNs. `row_at` gives a row's first value.
template <class RowAt>
auto column_ranges(Index rows, Index cols, RowAt row_at) {
  using Value = std::remove_cvref_t<decltype(*row_at(0))>;
  std::pair ranges = {std::vector<Value>(cols, INFINITY), std::vector<Value>(cols, -INFINITY)};
  for (Index row = 0; row < rows; ++row) {
    const Value* values = row_at(row);
    for (Index col = 0; col < cols; ++col) {
      ranges.first[col] = std::min(ranges.first[col], values[col]);
      ranges.second[col] = std::max(ranges.second[col], values[col]);
    }
  }
  return ranges;
}

/// Rounding may have made a column constant, so those count too.
bool may_be_blurred(MatrixView values) {
  const auto [least, most] =
      column_ranges(values.rows, values.cols, [&](Index row) { return values.slice(row, 1).data; });
  return !std::ranges::equal(least, most, std::not_fn(is_crowded));
}

bool would_be_blurred(const Cells& cells) {
  const auto [least, most] =
      column_ranges(cells.rows(), cells.cols(), [&](Index row) { return cells.row(row); });
  return !std::ranges::equal(least, most, std::not_fn(would_blur));
}

Matrix narrowed(Cells cells) {
  Matrix values(cells.rows(), cells.cols());
  for (Index row = 0; row < cells.rows(); ++row) {
    cells.forget_before(row);
    std::copy_n(cells.row(row), cells.cols(), &values(row, 0));
  }
  return values;
}

}  // namespace
}  // namespace data

Array read_features(const std::filesystem::path& path) {
  data::OpenFile file = data::open_file(path, Contents::features, data::array_formats);
  return data::read_array(file);
}

Array read_targets(const std::filesystem::path& path) {
  data::OpenFile file = data::open_file(path, Contents::targets, data::array_formats);
  return data::read_array(file);
}

Table read_table(const std::filesystem::path& path, const TableOptions& options) {
  data::OpenFile file = data::open_file(path, Contents::targets, data::all_formats);
  if (file.array) return TableState::share(data::read_exactly(file));
  return data::read_text_table(file.stream, file.start, options);
}

std::variant<Array, Table> read_data(const std::filesystem::path& path, Contents contents,
                                     const TableOptions& options) {
  data::OpenFile file = data::open_file(path, contents, data::all_formats);
  if (!file.array) return data::read_text_table(file.stream, file.start, options);
  if (data::fits_float(file.array->encoding.type)) return data::read_array(file);
  // Nearly every array does well as float32. So a file that can be read twice is tried that way
  // first, which takes half the memory.
  if (file.stream.most_left()) {
    if (Array array = data::read_array(file); !data::may_be_blurred(array.values)) return array;
    file = data::open_file(path, contents, data::all_formats);
    if (!file.array) data::refuse(path, "changed while it was being read");
  }
  TableState table = data::read_exactly(file);
  if (data::would_be_blurred(table.cells)) return TableState::share(std::move(table));
  return data::array_of(data::narrowed(std::move(table.cells)), *file.array);
}

}  // namespace lamina
