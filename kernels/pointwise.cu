// Bias, activation, dropout and residual in one pass, and the same backwards with the bias's
// gradient. Bandwidth is the limit: a float32 element costs 8 bytes forward and 12 backward.

#include "pointwise.cuh"
#include "reduce.cuh"

namespace lamina::cuda {
namespace {

template <class T, int N = widest_pack<T>>
__global__ void __launch_bounds__(block_size) pointwise(const Pointwise op) {
  take_turn();
  const int col = first_pack() * N;
  if (col >= op.x.cols) return;
  const Forward<T> forward(op, col);
  for (Index row = first_row(); row < op.x.rows; row += row_step())
    forward(row, Row<T>(op.x, row)[col]);
}

template <class T, int N = widest_pack<T>>
__global__ void __launch_bounds__(block_size, column_blocks_each)
    pointwise_gradient(const PointwiseGradient op, Scratch* scratch) {
  take_turn();
  const int col = first_pack() * N;
  BiasGradient<N> bias_gradient;
  if (col < op.dy.cols) {
    const Backward<T> backward(op, col);
    for (Index row = first_row(); row < op.dy.rows; row += row_step())
      bias_gradient.add(backward(row, Row<T>(op.dy, row)[col]));
  }
  bias_gradient.finish(op.bias_gradient, col, op.dy.cols, scratch);
}

}  // namespace

void enqueue(const Pointwise& op, const Queue& queue) {
  with_element(op.x.element, [&]<class T>(T) {
    const Tiling tiling = tile_elements(op.x.rows, ceil_div(op.x.cols, widest_pack<T>), queue);
    launch("apply an activation", pointwise<T>, tiling, queue, op);
  });
}

void enqueue(const PointwiseGradient& op, const Queue& queue) {
  with_element(op.dy.element, [&]<class T>(T) {
    const auto tile_for = op.bias_gradient ? tile_columns : tile_elements;
    const Tiling tiling = tile_for(op.dy.rows, ceil_div(op.dy.cols, widest_pack<T>), queue);
    launch("find an activation's gradient", pointwise_gradient<T>, tiling, queue, op,
           queue.scratch);
  });
}

}  // namespace lamina::cuda
