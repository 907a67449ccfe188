// Rows into a batch, and outputs out of one. Bandwidth is the limit.

#include "batch.cuh"
#include "launch.cuh"

namespace lamina::cuda {
namespace {

constexpr int N = mixed_pack;

/// A thread's N columns. They are a pack where the caller's rows are aligned. Elsewhere they must
/// move one at a time, and lie a block's width apart so that neighbouring lanes share sectors.
class Columns {
 public:
  __device__ __forceinline__ Columns(Index cols, Cursor::Source callers)
      : cols_(static_cast<int>(cols)),
        step_(has_aligned_rows(callers.data, callers.stride) ? 1 : blockDim.x),
        first_(step_ == 1 ? first_pack() * N : blockIdx.x * blockDim.x * N + threadIdx.x) {}

  __device__ __forceinline__ bool empty() const { return first_ >= cols_; }

  template <class T>
  __device__ __forceinline__ Pack<N> read(const T* row, Index reach) const {
    if (step_ == 1) return Row<T, N>(row, reach)[first_];
    return make_pack<N>(
        [&](int i) { return col(i) < cols_ ? static_cast<float>(row[col(i)]) : 0.0f; });
  }

  __device__ __forceinline__ Pack<N> read_or(const float* vector, float otherwise) const {
    if (vector != nullptr) return read(vector, round_up(cols_, N));
    return make_pack<N>([&](int) { return otherwise; });
  }

  template <class T>
  __device__ __forceinline__ void write(const View& view, Index row, const Pack<N>& pack) const {
    if (step_ == 1) return Row<T, N>(view, row).set(first_, pack);
    T* const to = static_cast<T*>(view.data) + row * view.stride;
    unrolled<N>([&](int i) {
      if (col(i) < cols_) to[col(i)] = static_cast<T>(pack[i]);
    });
  }

 private:
  __device__ __forceinline__ int col(int i) const { return first_ + i * step_; }

  int cols_;
  int step_;
  int first_;
};

template <class T>
__device__ __forceinline__ void copy_scaled(const Columns& own, Cursor::Source source,
                                            Index source_row, const View& batch, Index row,
                                            Affine scaling) {
  if (own.empty()) return;
  Pack<N> x = own.read(source.data + source_row * source.stride, batch.cols);
  if (scaling.factor) x = scaled(x, own.read_or(scaling.offset, 0), own.read_or(scaling.factor, 1));
  own.write<T>(batch, row, x);
}

template <class T>
__global__ void __launch_bounds__(block_size) gather(const Gather op) {
  take_turn();
  const Cursor cursor = *op.cursor;
  const Columns features(op.features.cols, cursor.features);
  const Columns targets(op.targets.cols, cursor.targets);
  if (features.empty() && targets.empty()) return;
  for (Index row = first_row(); row < op.features.rows; row += row_step()) {
    const Index source = cursor.shuffle(cursor.position + row);
    copy_scaled<T>(features, cursor.features, source, op.features, row, op.feature_scaling);
    copy_scaled<float>(targets, cursor.targets, source, op.targets, row, op.target_scaling);
    if (op.weights && first_pack() == 0)
      op.weights[row] = cursor.weights.data[source * cursor.weights.stride];
  }
}

template <class T>
__global__ void __launch_bounds__(block_size) emit(const Emit op) {
  take_turn();
  const Columns own(op.x.cols, {static_cast<const float*>(op.y.data), op.y.stride});
  if (own.empty()) return;
  const Pack<N> bias = own.read_or(op.bias, 0);
  const Pack<N> factor = own.read_or(op.scaling.factor, 1);
  const Pack<N> offset = own.read_or(op.scaling.offset, 0);
  for (Index row = first_row(); row < op.x.rows; row += row_step()) {
    const Pack<N> x = own.read(static_cast<const T*>(op.x.data) + row * op.x.stride, op.x.reach);
    const Pack<N> outputs = make_pack<N>([&](int i) { return x[i] + bias[i]; });
    own.write<float>(op.y, row, emitted(outputs, factor, offset, op.sigmoid));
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
