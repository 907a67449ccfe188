// Bias, activation, dropout and residual in one pass, and the same backwards with the bias's
// gradient. Bandwidth is the limit: a float32 element costs 8 bytes forward and 12 backward.

#include "mask.cuh"
#include "reduce.cuh"

namespace lamina::cuda {
namespace {

/// What dropout multiplies by. Masks are recomputed, never stored.
class Mask {
 public:
  __device__ __forceinline__ explicit Mask(const DropoutRule& rule)
      : rule_(rule), step_(rule.step ? *rule.step : 0) {}

  template <int N>
  __device__ __forceinline__ void apply(Pack<N>& x, Index row, int col) const {
    unrolled<N / 4>([&](int group) {
      const Pack<4> factors = rule_.step ? dropout_factors(rule_, step_, row, col / 4 + group)
                                         : make_pack<4>([&](int) { return rule_.scale; });
      unrolled<4>([&](int i) { x[4 * group + i] *= factors[i]; });
    });
  }

 private:
  DropoutRule rule_;
  Index step_;
};

template <class T, int N = widest_pack<T>>
__global__ void __launch_bounds__(block_size) pointwise(const Pointwise op) {
  const int col = first_pack() * N;
  if (col >= op.x.cols) return;
  const Mask mask(op.dropout);
  const Pack<N> bias = load_or<N>(op.bias, col, 0);
  for (Index row = first_row(); row < op.x.rows; row += row_step()) {
    Pack<N> x = Row<T>(op.x, row)[col];
    const Pack<N> skip = op.skip ? Row<T>(op.skip, row)[col] : Pack<N>{};
    with_formula<float>(op.activation, [&](auto formula) {
      unrolled<N>([&](int i) { x[i] = formula.value(x[i] + bias[i]); });
    });
    mask.apply(x, row, col);
    Row<T>(op.y, row).set(col, make_pack<N>([&](int i) { return x[i] + skip[i]; }));
  }
}

template <class T, int N = widest_pack<T>>
__global__ void __launch_bounds__(block_size, column_blocks_each)
    pointwise_gradient(const PointwiseGradient op, Scratch* scratch) {
  const int col = first_pack() * N;
  BiasGradient<N> bias_gradient;
  if (col < op.dy.cols) {
    const Mask mask(op.dropout);
    const Pack<N> bias = load_or<N>(op.bias, col, 0);
    for (Index row = first_row(); row < op.dy.rows; row += row_step()) {
      Pack<N> delta = Row<T>(op.dy, row)[col];
      const Pack<N> x = op.x ? Row<T>(op.x, row)[col] : Pack<N>{};
      mask.apply(delta, row, col);
      with_formula<float>(op.activation, [&](auto formula) {
        unrolled<N>([&](int i) { delta[i] *= formula.slope(x[i] + bias[i]); });
      });
      if (op.dx) Row<T>(op.dx, row).set(col, delta);
      bias_gradient.add(delta);
    }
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
