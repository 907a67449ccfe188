#include "backend/cpu/product.h"

#include <algorithm>

namespace lamina::cpu {
namespace {

/// One worker's part, which may be empty. Workers side by side each read the same rows of a, and
/// workers one above the other each pack the same columns of b; the grid is the cheapest mix.
Block block_for(const Gemm& op, int worker, int workers) {
  // In multiply-adds, for each element.
  const Index read_cost = op.transpose_a ? 6 : 3;
  const Index pack_cost = op.transpose_b ? 10 : 6;
  constexpr Index handover_cost = 16;  // The ops that follow share c out by rows.
  const auto cost = [&](Index across) {
    const Index rows = ceil_div(op.c.rows, workers / across);
    const Index cols = round_up(ceil_div(op.c.cols, across), vector_padding);
    const Index handover = across > 1 ? handover_cost * rows * cols / op.depth() : 0;
    return rows * cols + read_cost * rows + pack_cost * cols + handover;
  };
  Index across = 1;
  for (Index other = 2; other <= workers; ++other) {
    if (cost(other) < cost(across)) across = other;
  }
  const Index down = workers / across;
  if (worker >= across * down) return {};
  return {part_of(op.c.rows, worker / across, down),
          part_of(op.c.cols, worker % across, across, vector_padding)};
}

/// A thin product is cut along its long side.
Block block_for(const Gemm& op, Thinness thinness, int worker, int workers) {
  const Range rows = {0, op.c.rows};
  const Range cols = {0, op.c.cols};
  switch (thinness) {
    case Thinness::few_rows_of_dots: return {rows, part_of(cols.end, worker, workers, dots_grain)};
    case Thinness::few_rows: return {rows, part_of(cols.end, worker, workers, vector_padding)};
    case Thinness::few_cols: return {part_of(rows.end, worker, workers, vector_padding), cols};
    case Thinness::few_cols_of_dots: return {part_of(rows.end, worker, workers), cols};
    case Thinness::small_b:
    case Thinness::none: break;
  }
  return block_for(op, worker, workers);
}

/// oneDNN takes 20 ms to generate its kernels, which small products would not repay.
bool suits_onednn(const Gemm& op) { return op.c.rows * op.c.cols * op.depth() >= Index{1} << 23; }

/// Returns false, having done nothing, for a block that is neither thin nor sparse.
bool multiply_if_special(const Gemm& op, Thinness thinness, const Block& block, float* scratch) {
  const bool may_skip_zeros = thinness == Thinness::none || thinness == Thinness::small_b;
  if (may_skip_zeros && multiply_if_sparse(op, block, scratch)) return true;
  if (thinness != Thinness::none) multiply_thin(op, thinness, block, scratch);
  return thinness != Thinness::none;
}

}  // namespace

void multiply(const Gemm& op, const Block& block, float* scratch) {
  if (!multiply_if_special(op, thinness_of(op), block, scratch)) multiply_dense(op, block, scratch);
}

Index scratch_to_multiply(const Gemm& op) {
  return std::max({thin_scratch(op), sparse_scratch(op), dense_scratch(op)});
}

Product::Product(const Gemm& op, int threads, SharedScratch& scratch)
    : op_(op), thinness_(op.precision == Precision::fp32 ? thinness_of(op) : Thinness::none) {
  for (int thread = 0; thread < threads; ++thread) {
    const Block block = block_for(op, thinness_, thread, threads);
    if (block.rows.size() > 0 && block.cols.size() > 0) blocks_.push_back(block);
  }
  if (op.precision != Precision::fp32 || (thinness_ == Thinness::none && suits_onednn(op)))
    onednn_ = make_onednn_product(op, blocks_, scratch);
}

Index Product::scratch_floats() const {
  return op_.precision == Precision::fp32 ? scratch_to_multiply(op_) : 0;
}

void Product::run(const Worker& worker) const {
  if (onednn_) onednn_->prepare(worker);
  const std::size_t mine = worker.index();
  if (mine >= blocks_.size()) return;
  const Block& block = blocks_[mine];
  if (op_.precision == Precision::fp32 &&
      multiply_if_special(op_, thinness_, block, worker.scratch()))
    return;
  if (onednn_) {
    onednn_->multiply(mine);
  } else {
    multiply_dense(op_, block, worker.scratch());
  }
}

void Product::report() const {
  if (onednn_) onednn_->report();
}

}  // namespace lamina::cpu
