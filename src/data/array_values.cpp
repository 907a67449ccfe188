#include "data/array_values.h"

#include <algorithm>
#include <cfloat>
#include <span>
#include <string>

#include "base/host_memory.h"
#include "data/file_errors.h"

namespace lamina::data {
namespace {

// A band of rows of this many values is transposed within L2.
constexpr Index band_values = Index{1} << 17;

/// Where the `stored`-th column of a Fortran-order array belongs in a row flattened in C order.
Index c_order_column(std::span<const Index> shape, Index stored) {
  Index column = 0;
  for (const Index axis : shape.subspan(1)) {
    column = column * axis + stored % axis;
    stored /= axis;
  }
  return column;
}

/// Turns `band` from column after column into row after row.
void transpose(std::span<float> band, Index cols, std::vector<float>& scratch) {
  const Index rows = std::ssize(band) / cols;
  if (rows == 1) return;
  scratch.assign(band.begin(), band.end());
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < cols; ++col) band[row * cols + col] = scratch[col * rows + row];
  }
}

class ValueReader {
 public:
  ValueReader(InputStream& stream, const ArrayLayout& layout)
      : stream_(stream), layout_(layout), start_(stream.position()), bytes_(promised_bytes()) {}

  Matrix read() {
    check_room();
    Matrix matrix = allocate();
    if (layout_.fortran_order) {
      read_by_columns(matrix);
    } else {
      read_next(matrix.values());
    }
    finish();
    return matrix;
  }

  Cells read_exactly() {
    check_room();
    require_host_memory(std::min(rows() * cols(), Index{1} << 59) * Index{sizeof(double)},
                        "the table's cells");
    Cells cells(cols());
    cells.resize(rows());
    // A run is what the file stores in one piece: a row or, in Fortran order, a column.
    const bool by_columns = layout_.fortran_order;
    const Index run_length = by_columns ? rows() : cols();
    std::vector<double> values;
    std::size_t next = 0;
    for (Index run = 0; run < (by_columns ? cols() : rows()); ++run) {
      const Index col = by_columns ? c_order_column(layout_.shape, run) : 0;
      for (Index i = 0; i < run_length; ++i) {
        if (next == values.size()) {
          read_next(values);
          next = 0;
        }
        (by_columns ? cells.row(i)[col] : cells.row(run)[i]) = number_cell(values[next++]);
      }
    }
    finish();
    return cells;
  }

 private:
  [[nodiscard]] Index rows() const { return layout_.shape.front(); }
  [[nodiscard]] Index cols() const { return bytes_ / element_size() / rows(); }
  [[nodiscard]] Index element_size() const { return size_of(layout_.encoding.type); }
  [[nodiscard]] Index bytes_read() const { return stream_.position() - start_; }
  [[nodiscard]] std::string shape() const { return join_axes(layout_.shape, " x "); }

  [[nodiscard]] Index promised_bytes() const {
    if (layout_.shape.empty()) refuse(stream_.path(), "holds a scalar; an array needs an axis");
    const auto bytes = byte_count(layout_.shape, layout_.encoding.type);
    if (!bytes) refuse(stream_.path(), "claims {} values, more than any file holds", shape());
    if (*bytes == 0) refuse(stream_.path(), "holds no values: its shape is {}", shape());
    return *bytes;
  }

  void check_room() const {
    const auto room = stream_.most_left();
    if (!room || bytes_ <= *room) return;
    refuse_size("cut short", fmt::format("{}{}", stream_.gzipped() ? "at most " : "", *room));
  }

  [[nodiscard]] Matrix allocate() const {
    try {
      return {rows(), cols()};
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", stream_.path().string(), error.what());
    }
  }

  void read_bytes(std::span<char> bytes) {
    if (stream_.read(bytes) < std::ssize(bytes)) {
      refuse_size("cut short", fmt::to_string(bytes_read()));
    }
  }

  void finish() {
    if (const Index extra = stream_.finish(); extra > 0) {
      refuse_size("has trailing bytes", fmt::to_string(bytes_ + extra));
    }
  }

  /// Replaces `values` with as many of the next as suit the cache.
  void read_next(std::vector<double>& values) {
    const Index first = bytes_read() / element_size();
    std::vector<char> bytes(std::min(band_values * element_size(), bytes_ - bytes_read()));
    read_bytes(bytes);
    values.resize(bytes.size() / element_size());
    widen(bytes.data(), layout_.encoding, values);
    for (Index i = 0; i < std::ssize(values); ++i) {
      if (std::abs(values[i]) > FLT_MAX && std::isfinite(values[i]))
        refuse_value(first + i, values[i]);
    }
  }

  void read_next(std::span<float> values) {
    const Index first = bytes_read() / element_size();
    const auto source = [this](std::span<char> bytes) { read_bytes(bytes); };
    if (const auto overflow = decode(source, layout_.encoding, values)) {
      refuse_value(first + overflow->position, overflow->value);
    }
  }

  /// As read_next, but through a buffer, so that short runs are cheap.
  void read_run(std::span<float> run) {
    while (!run.empty()) {
      if (unread_.empty()) {
        buffer_.resize(std::min(band_values, (bytes_ - bytes_read()) / element_size()));
        read_next(buffer_);
        unread_ = buffer_;
      }
      const std::size_t count = std::min(run.size(), unread_.size());
      std::copy_n(unread_.begin(), count, run.begin());
      unread_ = unread_.subspan(count);
      run = run.subspan(count);
    }
  }

  // Writing each value straight to its place would miss the cache every time. So each band of rows
  // first receives its piece of every column as one run, and is then transposed where it lies.
  void read_by_columns(Matrix& matrix) {
    const Index band_rows = std::max<Index>(band_values / matrix.cols(), 1);
    const auto height = [&](Index row) { return std::min(band_rows, matrix.rows() - row); };
    for (Index stored = 0; stored < matrix.cols(); ++stored) {
      const Index col = c_order_column(layout_.shape, stored);
      for (Index row = 0; row < matrix.rows(); row += band_rows) {
        read_run(std::span(&matrix(row, 0) + col * height(row), height(row)));
      }
    }
    for (Index row = 0; row < matrix.rows(); row += band_rows) {
      transpose(std::span(&matrix(row, 0), height(row) * matrix.cols()), matrix.cols(), buffer_);
    }
  }

  [[noreturn]] void refuse_size(std::string_view fault, std::string_view found) const {
    refuse(stream_.path(), "{}: expected {} bytes for {} values, found {}", fault, bytes_, shape(),
           found);
  }

  [[noreturn]] void refuse_value(Index position, double value) const {
    const bool by_columns = layout_.fortran_order;
    refuse(stream_.path(), "row {}, column {} holds {}, beyond the range of float32; rescale it",
           by_columns ? position % rows() : position / cols(),
           by_columns ? c_order_column(layout_.shape, position / rows()) : position % cols(),
           value);
  }

  InputStream& stream_;
  const ArrayLayout& layout_;
  Index start_;
  Index bytes_;
  std::vector<float> buffer_;
  std::span<const float> unread_;
};

}  // namespace

Matrix read_values(InputStream& stream, const ArrayLayout& layout) {
  return ValueReader(stream, layout).read();
}

Cells read_cells(InputStream& stream, const ArrayLayout& layout) {
  return ValueReader(stream, layout).read_exactly();
}

}  // namespace lamina::data
