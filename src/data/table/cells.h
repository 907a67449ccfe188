#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "lamina/matrix.h"

namespace lamina::data {

// A cell is one double. A gap and a text are NaNs, whose low bits tell them apart.

inline constexpr std::uint64_t gap_bits = 0x7ff8'0000'0000'0000;
inline constexpr double gap_cell = std::bit_cast<double>(gap_bits);

inline double number_cell(double value) { return std::isnan(value) ? gap_cell : value; }
inline double text_cell(Index text) { return std::bit_cast<double>(gap_bits + text + 1); }

/// For a cell that is no number: its place among its column's texts, or -1 for a gap.
inline Index text_in(double cell) {
  return static_cast<Index>(std::bit_cast<std::uint64_t>(cell) - gap_bits) - 1;
}

/// Rows of cells, in blocks, so that growing copies nothing.
class Cells {
 public:
  explicit Cells(Index cols);

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }

  [[nodiscard]] double* row(Index index) { return address(index); }
  [[nodiscard]] const double* row(Index index) const { return address(index); }

  /// New rows are unset.
  void resize(Index rows);
  void append(std::span<const double> whole_rows);

  /// Gives back the memory of rows before this one, which must not be read again.
  void forget_before(Index row);

 private:
  [[nodiscard]] Index block_rows() const { return Index{1} << shift_; }
  [[nodiscard]] double* address(Index row) const {
    return blocks_[row >> shift_].get() + (row & (block_rows() - 1)) * cols_;
  }

  Index cols_;
  int shift_;
  Index rows_ = 0;
  std::vector<std::shared_ptr<double>> blocks_;
  Index forgotten_ = 0;  // Blocks.
};

}  // namespace lamina::data
