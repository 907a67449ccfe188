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

/// oneDNN takes 20 ms to generate its kernels, which small products would not repay. With few rows
/// it wins sooner, as it reads b in place.
bool suits_onednn(const Gemm& op) {
  const Index weights = op.c.cols * op.depth();
  return op.precision == Precision::bf16 || op.c.rows * weights >= Index{1} << 23 ||
         (op.c.rows <= 8 && weights >= Index{1} << 16);
}

}  // namespace

Product::Product(const Gemm& op, int threads, SharedScratch& scratch) : op_(op) {
  for (int thread = 0; thread < threads; ++thread) {
    const Block block = block_for(op, thread, threads);
    if (block.rows.size() > 0 && block.cols.size() > 0) blocks_.push_back(block);
  }
  if (suits_onednn(op)) onednn_ = make_onednn_product(op, blocks_, scratch);
}

Index Product::scratch_floats() const {
  if (op_.precision != Precision::fp32) return 0;
  return std::max(sparse_scratch(op_), onednn_ ? 0 : dense_scratch(op_));
}

void Product::run(const Worker& worker) const {
  if (onednn_) onednn_->prepare(worker);
  const std::size_t mine = worker.index();
  if (mine >= blocks_.size()) return;
  if (op_.precision == Precision::fp32 && multiply_if_sparse(op_, blocks_[mine], worker.scratch()))
    return;
  if (onednn_) {
    onednn_->multiply(mine);
  } else {
    multiply_dense(op_, blocks_[mine], worker.scratch());
  }
}

void Product::report() const {
  if (onednn_) onednn_->report();
}

}  // namespace lamina::cpu
