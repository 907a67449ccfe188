// LayerNorm and BatchNorm. Sums are taken of differences from the first value, which stay small
// however large the values are. A row that is read again comes from the cache.

#include "norms.h"
#include "pointwise.cuh"
#include "reduce.cuh"

namespace lamina::cuda {
namespace {

/// The mean over a row of the packs that `terms(col)` gives.
template <int N, class Terms>
__device__ __forceinline__ float row_mean(int cols, Terms terms) {
  float sum = 0;
  for_each_pack<N>(cols, [&](int col) {
    const Pack<N> pack = terms(col);
    unrolled<N>([&](int i) { sum += col + i < cols ? pack[i] : 0; });
  });
  return row_sum(sum) / cols;
}

template <class T, int N = widest_pack<T>>
__global__ void __launch_bounds__(block_size)
    normalize_rows(const NormalizeRows op, const Pointwise tail) {
  take_turn();
  for_each_row(op.x, [&](Index row, int cols) {
    const Row<T> x(op.x, row);
    const auto centred = [&](int col, float centre) {
      const Pack<N> values = x[col];
      return make_pack<N>([&](int i) { return values[i] - centre; });
    };
    const float origin = x.first();
    const float mean = origin + row_mean<N>(cols, [&](int col) { return centred(col, origin); });
    const float variance = row_mean<N>(cols, [&](int col) {
      const Pack<N> gap = centred(col, mean);
      return make_pack<N>([&](int i) { return gap[i] * gap[i]; });
    });
    const float inverse = inverse_deviation(variance, op.eps);
    for_each_pack<N>(cols, [&](int col) {
      const Pack<N> gap = centred(col, mean);
      const Pack<N> weight = load<N>(op.weight + col);
      const Pack<N> bias = load<N>(op.bias + col);
      Forward<T>(tail, col).take_over(
          row, make_pack<N>([&](int i) { return gap[i] * inverse * weight[i] + bias[i]; }));
    });
    if (threadIdx.x != 0 || cols == 0) return;
    op.found.mean[row] = mean;
    op.found.inverse[row] = inverse;
  });
}

// What becomes of the moments of a pack of columns.

template <int N>
__device__ __forceinline__ void keep(const NormalizeColumns& op, int col,
                                     const Moments<float> (&batch)[N]) {
  Pack<N> mean = load<N>(op.running_mean + col);
  Pack<N> variance = load<N>(op.running_var + col);
  unrolled<N>([&](int i) { track(batch[i], op.momentum, mean[i], variance[i]); });
  store_within(op.running_mean, col, op.x.cols, mean);
  store_within(op.running_var, col, op.x.cols, variance);
  store(op.found.mean + col, make_pack<N>([&](int i) { return batch[i].mean(); }));
  store(op.found.inverse + col, make_pack<N>([&](int i) {
          return inverse_deviation(batch[i].squares() / batch[i].count(), op.eps);
        }));
  if (col == 0) *op.batch_count += 1;
}

template <int N>
__device__ __forceinline__ void keep(const MeasureColumns& op, int col,
                                     const Moments<float> (&own)[N]) {
  unrolled<Moments<float>::size>([&](int which) {
    store(op.moments.part(0, which) + col,
          make_pack<N>([&](int i) { return own[i].times(op.weight).part[which]; }));
  });
}

// The moments of eight columns would not fit in its registers.
template <class T, class Op, int N = mixed_pack>
__global__ void __launch_bounds__(block_size, column_blocks_each)
    measure_columns(const Op op, Scratch* scratch) {
  take_turn();
  const int col = first_pack() * N;
  const bool has_columns = col < op.x.cols;
  const Pack<N> origin = has_columns ? Row<T, N>(op.x, 0)[col] : Pack<N>{};
  Moments<float> batch[N] = {};
  for (Index row = first_row(); has_columns && row < op.x.rows; row += row_step()) {
    const Pack<N> x = Row<T, N>(op.x, row)[col];
    unrolled<N>([&](int i) { batch[i].merge(Moments<float>::of(x[i] - origin[i])); });
  }
  if (!reduce_columns(batch, scratch) || !has_columns) return;
  unrolled<N>([&](int i) { batch[i].shift(origin[i]); });
  keep(op, col, batch);
}

/// In the order of the ranks, so that all get the same bits.
__global__ void __launch_bounds__(block_size) merge_moments(const NormalizeColumns op) {
  take_turn();
  constexpr int N = mixed_pack;
  for (Index col = first_row() * N; col < op.x.cols; col += row_step() * N) {
    Moments<float> batch[N] = {};
    for (int rank = 0; rank < op.measured.ranks; ++rank) {
      const auto part = [&](int which) { return load<N>(op.measured.part(rank, which) + col); };
      const Pack<N> parts[] = {part(0), part(1), part(2)};
      unrolled<N>([&](int i) { batch[i].merge({{parts[0][i], parts[1][i], parts[2][i]}}); });
    }
    keep(op, static_cast<int>(col), batch);
  }
}

template <class Op>
void measure(const Op& op, const Queue& queue) {
  with_element(op.x.element, [&]<class T>(T) {
    launch("find a batch's statistics", measure_columns<T, Op>,
           tile_columns(op.x.rows, ceil_div(op.x.cols, mixed_pack), queue), queue, op,
           queue.scratch);
  });
}

template <class T, int N = widest_pack<T>>
__global__ void __launch_bounds__(block_size)
    normalize_columns(const NormalizeColumns op, const Pointwise tail) {
  take_turn();
  const int col = first_pack() * N;
  if (col >= op.x.cols) return;
  const Pack<N> mean = load<N>((op.training ? op.found.mean : op.running_mean) + col);
  const Pack<N> spread = load<N>((op.training ? op.found.inverse : op.running_var) + col);
  const Pack<N> bias = load<N>(op.bias + col);
  Pack<N> factor = load<N>(op.weight + col);
  unrolled<N>(
      [&](int i) { factor[i] *= op.training ? spread[i] : inverse_deviation(spread[i], op.eps); });
  const Forward<T> forward(tail, col);
  for (Index row = first_row(); row < op.x.rows; row += row_step()) {
    const Pack<N> x = Row<T>(op.x, row)[col];
    forward.take_over(row,
                      make_pack<N>([&](int i) { return (x[i] - mean[i]) * factor[i] + bias[i]; }));
  }
}

/// One pack of a norm's backward pass.
template <class T, int N = widest_pack<T>>
struct GradientPack {
  Pack<N> dy;
  Pack<N> weight;
  Pack<N> inverse;
  Pack<N> standard;

  __device__ __forceinline__ GradientPack(const NormGradient& op, Index row, int col)
      : dy(Row<T>(op.dy, row)[col]), weight(load<N>(op.weight + col)) {
    const auto found = [&](const float* values) {
      return op.axis == Axis::row ? load_or<N>(nullptr, 0, values[row]) : load<N>(values + col);
    };
    const Pack<N> x = Row<T>(op.x, row)[col];
    const Pack<N> mean = found(op.found.mean);
    inverse = found(op.found.inverse);
    standard = make_pack<N>([&](int i) { return (x[i] - mean[i]) * inverse[i]; });
  }

  __device__ __forceinline__ float pull(int i) const { return dy[i] * weight[i]; }
  __device__ __forceinline__ float dx(int i, float mean_pull, float mean_product) const {
    return norm_input_gradient(pull(i), standard[i], mean_pull, mean_product, inverse[i]);
  }
};

template <class T, int N = widest_pack<T>>
__global__ void __launch_bounds__(block_size, column_blocks_each)
    norm_parameter_gradients(const NormGradient op, Scratch* scratch) {
  take_turn();
  const int col = first_pack() * N;
  const bool has_columns = col < op.x.cols;
  Sums<float, 2> sums[N] = {};
  for (Index row = first_row(); has_columns && row < op.x.rows; row += row_step()) {
    const GradientPack<T> at(op, row, col);
    unrolled<N>([&](int i) { sums[i].merge({{at.dy[i] * at.standard[i], at.dy[i]}}); });
  }
  if (!reduce_columns(sums, scratch) || !has_columns) return;
  store_within(op.weight_gradient, col, op.x.cols,
               make_pack<N>([&](int i) { return sums[i].part[0]; }));
  store_within(op.bias_gradient, col, op.x.cols,
               make_pack<N>([&](int i) { return sums[i].part[1]; }));
}

template <class T, int N = widest_pack<T>>
__global__ void __launch_bounds__(block_size) row_norm_input_gradient(const NormGradient op) {
  take_turn();
  for_each_row(op.x, [&](Index row, int cols) {
    float pull = 0;
    float product = 0;
    for_each_pack<N>(cols, [&](int col) {
      const GradientPack<T> at(op, row, col);
      unrolled<N>([&](int i) {
        pull += col + i < cols ? at.pull(i) : 0;
        product += col + i < cols ? at.pull(i) * at.standard[i] : 0;
      });
    });
    pull = row_sum(pull) / cols;
    product = row_sum(product) / cols;
    for_each_pack<N>(cols, [&](int col) {
      const GradientPack<T> at(op, row, col);
      Row<T>(op.dx, row).set(col, make_pack<N>([&](int i) { return at.dx(i, pull, product); }));
    });
  });
}

template <class T, int N = widest_pack<T>>
__global__ void __launch_bounds__(block_size) column_norm_input_gradient(const NormGradient op) {
  take_turn();
  const int col = first_pack() * N;
  if (col >= op.x.cols) return;
  const Pack<N> pulls = load<N>(op.bias_gradient + col);
  const Pack<N> products = load<N>(op.weight_gradient + col);
  const float share = op.row_share();
  for (Index row = first_row(); row < op.x.rows; row += row_step()) {
    const GradientPack<T> at(op, row, col);
    Row<T>(op.dx, row).set(col, make_pack<N>([&](int i) {
                             const float factor = share * at.weight[i];
                             return at.dx(i, factor * pulls[i], factor * products[i]);
                           }));
  }
}

}  // namespace

void enqueue(const NormalizeRows& op, const Queue& queue) {
  enqueue(Tailed<NormalizeRows>{op, {op.y, op.y}}, queue);
}

void enqueue(const Tailed<NormalizeRows>& tailed, const Queue& queue) {
  const NormalizeRows& op = tailed.norm;
  with_element(op.x.element, [&]<class T>(T) {
    const Index packs = ceil_div(op.x.cols, widest_pack<T>);
    launch("apply LayerNorm", normalize_rows<T>, tile_rows(op.x.rows, packs, queue), queue, op,
           tailed.tail);
  });
}

void enqueue(const MeasureColumns& op, const Queue& queue) { measure(op, queue); }

void enqueue(const NormalizeColumns& op, const Queue& queue) {
  enqueue(Tailed<NormalizeColumns>{op, {op.y, op.y}}, queue);
}

void enqueue(const Tailed<NormalizeColumns>& tailed, const Queue& queue) {
  const NormalizeColumns& op = tailed.norm;
  if (op.measured.data != nullptr) {
    launch("merge the ranks' statistics", merge_moments,
           tile_flat(ceil_div(op.x.cols, mixed_pack), queue), queue, op);
  } else if (op.training) {
    measure(op, queue);
  }
  with_element(op.x.element, [&]<class T>(T) {
    const Index packs = ceil_div(op.x.cols, widest_pack<T>);
    launch("apply BatchNorm", normalize_columns<T>, tile_elements(op.x.rows, packs, queue), queue,
           op, tailed.tail);
  });
}

void enqueue(const NormGradient& op, const Queue& queue) {
  with_element(op.x.element, [&]<class T>(T) {
    const char* action = "find a norm's gradient";
    const Index rows = op.x.rows;
    const Index packs = ceil_div(op.x.cols, widest_pack<T>);
    if (op.summed_rows == 0) {
      launch(action, norm_parameter_gradients<T>, tile_columns(rows, packs, queue), queue, op,
             queue.scratch);
    }
    if (!op.dx) return;
    if (op.axis == Axis::row) {
      launch(action, row_norm_input_gradient<T>, tile_rows(rows, packs, queue), queue, op);
    } else {
      launch(action, column_norm_input_gradient<T>, tile_elements(rows, packs, queue), queue, op);
    }
  });
}

}  // namespace lamina::cuda
