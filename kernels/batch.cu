// Rows into a batch, and outputs out of one. Bandwidth is the limit.

#include "batch.cuh"
#include "launch.cuh"

namespace lamina::cuda {
namespace {

constexpr int N = mixed_pack;

template <class T>
__device__ __forceinline__ void copy_scaled(Cursor::Source source, Index source_row,
                                            const View& batch, Index row, int col, Affine scaling) {
  if (col >= batch.cols) return;
  const Pack<N> x = Row<float, N>(source.data + source_row * source.stride, batch.cols)[col];
  Row<T, N>(batch, row).set(col, scaling.factor ? scaled(x, scaling, col) : x);
}

template <class T>
__global__ void __launch_bounds__(block_size) gather(const Gather op) {
  take_turn();
  const int col = first_pack() * N;
  if (col >= op.features.cols && col >= op.targets.cols) return;
  const Cursor cursor = *op.cursor;
  for (Index row = first_row(); row < op.features.rows; row += row_step()) {
    const Index source = cursor.shuffle(cursor.position + row);
    copy_scaled<T>(cursor.features, source, op.features, row, col, op.feature_scaling);
    copy_scaled<float>(cursor.targets, source, op.targets, row, col, op.target_scaling);
    if (op.weights && col == 0)
      op.weights[row] = cursor.weights.data[source * cursor.weights.stride];
  }
}

template <class T>
__global__ void __launch_bounds__(block_size) emit(const Emit op) {
  take_turn();
  const int col = first_pack() * N;
  if (col >= op.x.cols) return;
  const Pack<N> bias = load_or<N>(op.bias, col, 0);
  const Pack<N> factor = load_or<N>(op.scaling.factor, col, 1);
  const Pack<N> offset = load_or<N>(op.scaling.offset, col, 0);
  for (Index row = first_row(); row < op.x.rows; row += row_step()) {
    const Pack<N> x = Row<T, N>(op.x, row)[col];
    const Pack<N> outputs = make_pack<N>([&](int i) { return x[i] + bias[i]; });
    Row<float, N>(op.y, row).set(col, emitted(outputs, factor, offset, op.sigmoid));
  }
}

}  // namespace

void enqueue(const Gather& op, const Queue& queue) {
  const Index packs = ceil_div(std::max(op.features.cols, op.targets.cols), N);
  with_element(op.features.element, [&]<class T>(T) {
    launch("gather a batch", gather<T>, tile_elements(op.features.rows, packs, queue), queue, op);
  });
}

void enqueue(const Emit& op, const Queue& queue) {
  const Tiling tiling = tile_elements(op.x.rows, ceil_div(op.x.cols, N), queue);
  with_element(op.x.element,
               [&]<class T>(T) { launch("write outputs", emit<T>, tiling, queue, op); });
}

}  // namespace lamina::cuda
