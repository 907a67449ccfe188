#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include "lamina/export.h"

namespace lamina {

/// The type of every size and position.
using Index = std::int64_t;

enum class Memory { host, device };

/// Rows of float32 that someone else owns, one sample a row. Any alignment will do.
struct MatrixView {
  const float* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = cols;  ///< Elements from the start of one row to the start of the next.
  Memory memory = Memory::host;

  [[nodiscard]] bool empty() const { return rows == 0 || cols == 0; }
  [[nodiscard]] float operator()(Index row, Index col) const { return data[row * stride + col]; }

  /// `count` rows, starting at `first`. A slice of an empty view is empty.
  [[nodiscard]] MatrixView slice(Index first, Index count) const {
    return empty() ? *this : MatrixView{data + first * stride, count, cols, stride, memory};
  }
};

/// A dense row-major matrix of float32 in host memory.
class LAMINA_API Matrix {
 public:
  Matrix() = default;
  /// All zeros.
  Matrix(Index rows, Index cols);
  /// From rows written out, as in `{{1, 2}, {3, 4}}`.
  Matrix(std::initializer_list<std::initializer_list<float>> rows);
  /// A copy of host memory.
  explicit Matrix(MatrixView view);

  Matrix(const Matrix& other) : Matrix(other.view()) {}
  Matrix(Matrix&& other) noexcept { swap(other); }
  Matrix& operator=(Matrix other) noexcept {
    swap(other);
    return *this;
  }
  ~Matrix() = default;

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] std::span<float> values() { return {data(), size()}; }
  [[nodiscard]] std::span<const float> values() const { return {data(), size()}; }
  [[nodiscard]] float* data() { return data_.get(); }
  [[nodiscard]] const float* data() const { return data_.get(); }
  [[nodiscard]] float& operator()(Index row, Index col) { return data()[row * cols_ + col]; }
  [[nodiscard]] float operator()(Index row, Index col) const { return view()(row, col); }

  [[nodiscard]] MatrixView view() const { return {data(), rows_, cols_}; }
  operator MatrixView() const { return view(); }  // NOLINT(google-explicit-constructor)

  void swap(Matrix& other) noexcept;

 private:
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(rows_ * cols_); }

  std::shared_ptr<float> data_;  // Never shared: it only carries the right way to free itself.
  Index rows_ = 0;
  Index cols_ = 0;
};

/// Rows of float32 that someone else owns and lamina writes. Any alignment will do, and what lies
/// between the rows is left alone.
struct MatrixSpan {
  float* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;  ///< Elements from the start of one row to the start of the next.
  Memory memory = Memory::host;

  MatrixSpan() = default;
  MatrixSpan(float* first, Index row_count, Index col_count, Index row_stride,
             Memory where = Memory::host)
      : data(first), rows(row_count), cols(col_count), stride(row_stride), memory(where) {}
  /// With no gap between the rows.
  MatrixSpan(float* first, Index row_count, Index col_count, Memory where = Memory::host)
      : MatrixSpan(first, row_count, col_count, col_count, where) {}
  MatrixSpan(Matrix& matrix)  // NOLINT(google-explicit-constructor)
      : MatrixSpan(matrix.data(), matrix.rows(), matrix.cols()) {}

  [[nodiscard]] bool empty() const { return view().empty(); }

  /// `count` rows, starting at `first`. A slice of an empty span is empty.
  [[nodiscard]] MatrixSpan slice(Index first, Index count) const {
    return empty() ? *this : MatrixSpan(data + first * stride, count, cols, stride, memory);
  }

  [[nodiscard]] MatrixView view() const { return {data, rows, cols, stride, memory}; }
  operator MatrixView() const { return view(); }  // NOLINT(google-explicit-constructor)
};

}  // namespace lamina
