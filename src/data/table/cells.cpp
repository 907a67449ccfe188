#include "data/table/cells.h"

#include <algorithm>

#include "base/host_memory.h"

namespace lamina::data {
namespace {

// Up to 32 MB, so that rounding a block up to huge pages wastes little.
constexpr Index block_cells = Index{4} << 20;

}  // namespace

Cells::Cells(Index cols)
    : cols_(cols),
      shift_(
          std::countr_zero(std::bit_floor<std::uint64_t>(std::max<Index>(block_cells / cols, 1)))) {
}

void Cells::resize(Index rows) {
  constexpr Index cell_bytes = sizeof(double);
  if (rows > std::ssize(blocks_) * block_rows())
    require_host_memory(rows * cols_ * cell_bytes, "the table's cells");
  while (rows > std::ssize(blocks_) * block_rows()) {
    blocks_.push_back(
        std::static_pointer_cast<double>(allocate_host(block_rows() * cols_ * cell_bytes)));
  }
  rows_ = rows;
}

void Cells::append(std::span<const double> whole_rows) {
  Index next = rows_;
  resize(rows_ + std::ssize(whole_rows) / cols_);
  while (next < rows_) {
    const Index count = std::min(rows_ - next, block_rows() - next % block_rows());
    std::copy_n(whole_rows.begin(), count * cols_, row(next));
    whole_rows = whole_rows.subspan(count * cols_);
    next += count;
  }
}

void Cells::forget_before(Index row) {
  while (forgotten_ < row >> shift_) blocks_[forgotten_++].reset();
}

}  // namespace lamina::data
