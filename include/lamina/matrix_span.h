#pragma once

#include "lamina/matrix.h"

namespace lamina {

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
