// Losses with their scores, their gradients and the last bias's gradient in one pass; and the
// softmax. Each block adds to a slot of the totals that is its own, and the host sums the slots.

#include "loss.cuh"

namespace lamina::cuda {
namespace {

constexpr int N = mixed_pack;

template <class T>
__global__ void __launch_bounds__(block_size, column_blocks_each)
    elementwise_loss(const ComputeLoss op, Scratch* scratch) {
  take_turn();
  const int cols = op.outputs.cols;
  const float factor = op.gradient_factor();
  Tally tally;
  for (int col = first_pack() * N; col < cols + static_cast<int>(threadIdx.x) * N;
       col += gridDim.x * blockDim.x * N) {
    BiasGradient<N> bias_gradient;
    if (col < cols) {
      const ElementwiseLoss<T> loss(op, col, factor);
      for (Index row = first_row(); row < op.outputs.rows; row += row_step())
        bias_gradient.add(loss(row, Row<T, N>(op.outputs, row)[col], tally));
    }
    bias_gradient.finish(op.bias_gradient, col, cols, scratch);
  }
  tally.finish(op.totals);
}

/// It finds the bias's gradient only where one warp has a row, with a pack for each thread.
template <class T>
__global__ void __launch_bounds__(block_size, column_blocks_each)
    cross_entropy(const ComputeLoss op, Scratch* scratch) {
  take_turn();
  const float factor = op.gradient_factor();
  Tally tally;
  BiasGradient<N> bias_gradient;
  for_each_row(op.outputs, [&](Index row, int cols) {
    score_labelled_row<T, Within::block>(op, row, cols, factor, tally,
                                         [&](const Pack<N>& delta) { bias_gradient.add(delta); });
  });
  bias_gradient.finish(op.bias_gradient, threadIdx.x * N, op.outputs.cols, scratch);
  tally.finish(op.totals);
}

template <class T>
__global__ void __launch_bounds__(block_size) softmax(const Softmax op) {
  take_turn();
  for_each_row(op.x, [&](Index row, int cols) { write_softmax<T, Within::block>(op, row, cols); });
}

__global__ void __launch_bounds__(block_size) sum_weights(const SumWeights op, Scratch* scratch) {
  take_turn();
  double sum = 0;
  for (Index row = first_row(); row < op.targets.rows; row += row_step()) sum += op.weight_of(row);
  if (sum_over_grid(sum, scratch)) op.finish(sum);
}

}  // namespace

void enqueue(const ComputeLoss& op, const Queue& queue) {
  const Index rows = op.outputs.rows;
  const Index packs = ceil_div(op.outputs.cols, N);
  with_element(op.outputs.element, [&]<class T>(T) {
    const char* action = "compute the loss";
    if (op.rule.kind != LossKind::cross_entropy) {
      const Index blocks = column_blocks(queue);
      const Tiling tiling = tile(rows, packs, warp_size, blocks, blocks);
      return launch(action, elementwise_loss<T>, tiling, queue, op, queue.scratch);
    }
    const bool sums_apart = op.bias_gradient && packs > warp_size;
    ComputeLoss fused = op;
    if (sums_apart) fused.bias_gradient = nullptr;
    launch(action, cross_entropy<T>, tile_rows(rows, packs, queue), queue, fused, queue.scratch);
    if (sums_apart)
      enqueue(PointwiseGradient{.dy = op.gradient, .bias_gradient = op.bias_gradient}, queue);
  });
}

void enqueue(const Softmax& op, const Queue& queue) {
  const Tiling tiling = tile_rows(op.x.rows, ceil_div(op.x.cols, N), queue);
  with_element(op.x.element,
               [&]<class T>(T) { launch("apply the softmax", softmax<T>, tiling, queue, op); });
}

void enqueue(const SumWeights& op, const Queue& queue) {
  launch("sum a batch's weights", sum_weights, tile_flat(op.targets.rows, queue), queue, op,
         queue.scratch);
}

}  // namespace lamina::cuda
