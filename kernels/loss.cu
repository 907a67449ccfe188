// Losses with their scores, their gradients and the last bias's gradient in one pass; and the
// softmax. Each block adds to a slot of the totals that is its own, and the host sums the slots.

#include "reduce.cuh"

namespace lamina::cuda {
namespace {

constexpr int N = mixed_pack;

/// A thread's share of the totals.
class Tally {
 public:
  __device__ __forceinline__ void add(float loss, float divisor, float score, float answers) {
    sums_[0].merge({{loss, divisor, score, answers, 0}});
  }
  __device__ __forceinline__ void add_bad_label() { sums_[0].part[4] += 1; }

  __device__ __forceinline__ void finish(Totals* slots) {
    merge_in_block(sums_, 1);
    if (thread_rank() != 0) return;
    const float(&sum)[5] = sums_[0].part;
    slots[blockIdx.y * gridDim.x + blockIdx.x].add({sum[0], sum[1], sum[2], sum[3], sum[4]});
  }

 private:
  Sums<float, 5> sums_[1] = {};
};

template <class T>
__global__ void __launch_bounds__(block_size, column_blocks_each)
    elementwise_loss(const ComputeLoss op, Scratch* scratch) {
  const int cols = op.outputs.cols;
  const float factor = op.gradient_factor();
  Tally tally;
  for (int col = first_pack() * N; col < cols + static_cast<int>(threadIdx.x) * N;
       col += gridDim.x * blockDim.x * N) {
    BiasGradient<N> bias_gradient;
    const Pack<N> bias = load_or<N>(col < cols ? op.bias : nullptr, col, 0);
    const Pack<N> column = load_or<N>(col < cols ? op.columns : nullptr, col, 1);
    for (Index row = first_row(); col < cols && row < op.outputs.rows; row += row_step()) {
      const Pack<N> outputs = Row<T, N>(op.outputs, row)[col];
      const Pack<N> targets = Row<float, N>(op.targets, row)[col];
      const float weight = op.row_weights ? op.row_weights[row] : 1;
      const Pack<N> delta = make_pack<N>([&](int i) {
        if (col + i >= cols) return 0.0f;
        const LossTerm<float> term =
            loss_term(op.rule, outputs[i] + bias[i], targets[i], column[i]);
        tally.add(weight * term.loss, weight, weight * term.score, weight);
        return term.slope * (weight * factor);
      });
      if (op.gradient) Row<T, N>(op.gradient, row).set(col, delta);
      bias_gradient.add(delta);
    }
    bias_gradient.finish(op.bias_gradient, col, cols, scratch);
  }
  tally.finish(op.totals);
}

/// A row of logits, shared by the lanes of a row, with what the softmax needs to know of it.
template <class T>
class Logits {
 public:
  __device__ __forceinline__ Logits(const View& view, Index row, const float* bias, int cols)
      : row_(view, row), bias_(bias), cols_(cols) {
    const int first_col = threadIdx.x * N;
    if (first_col < cols) first_ = read(first_col);

    float largest = -INFINITY;
    for_each_pack<N>(cols, [&](int col) {
      const Pack<N> logits = shifted(col);
      unrolled<N>([&](int i) { largest = fmaxf(largest, logits[i]); });
    });
    largest_ = across_row(largest, [](float a, float b) { return fmaxf(a, b); });

    float sum = 0;
    float best = INFINITY;
    for_each_pack<N>(cols, [&](int col) {
      const Pack<N> logits = shifted(col);
      unrolled<N>([&](int i) {
        sum += expf(logits[i]);
        if (logits[i] == 0) best = fminf(best, col + i);
      });
    });
    sum_ = row_sum(sum);
    best = across_row(best, [](float a, float b) { return fminf(a, b); });
    best_ = isnan(sum_) ? sum_ : best;
  }

  /// The logits less the largest. Columns past the end hold minus infinity.
  __device__ __forceinline__ Pack<N> shifted(int col) const {
    const Pack<N> logits = col < static_cast<int>(blockDim.x) * N ? first_ : read(col);
    return make_pack<N>([&](int i) { return logits[i] - largest_; });
  }
  /// Of exp(shifted).
  __device__ __forceinline__ float sum() const { return sum_; }
  /// The first column with the largest logit, or NaN.
  __device__ __forceinline__ float best() const { return best_; }

 private:
  __device__ __forceinline__ Pack<N> read(int col) const {
    const Pack<N> x = row_[col];
    const Pack<N> bias = load_or<N>(bias_, col, 0);
    return make_pack<N>([&](int i) { return col + i < cols_ ? x[i] + bias[i] : -INFINITY; });
  }

  Row<T, N> row_;
  const float* bias_;
  int cols_;
  Pack<N> first_ = {};  // Up to 128 classes are read only once.
  float largest_ = 0;
  float sum_ = 0;
  float best_ = 0;
};

/// It finds the bias's gradient only where each thread has at most one pack in a row.
template <class T>
__global__ void __launch_bounds__(block_size, column_blocks_each)
    cross_entropy(const ComputeLoss op, Scratch* scratch) {
  const float factor = op.gradient_factor();
  Tally tally;
  BiasGradient<N> bias_gradient;
  for_each_row(op.outputs, [&](Index row, int cols) {
    const float label = Row<float>(op.targets, row).first();
    const bool known = is_label(label, op.outputs.cols);
    const float weight = op.row_weights ? op.row_weights[row] : 1;
    const float label_weight = op.columns && known ? op.columns[static_cast<int>(label)] : 1;
    const Logits<T> logits(op.outputs, row, op.bias, cols);
    const EntropyRow<float> entropy(op.rule, label_weight, logits.sum(), logf(logits.sum()));

    for_each_pack<N>(cols, [&](int col) {
      const Pack<N> shifted = logits.shifted(col);
      const Pack<N> class_weights = load_or<N>(op.columns, col, 1);
      const Pack<N> delta = make_pack<N>([&](int i) {
        if (!known || col + i >= cols) return 0.0f;
        const LossTerm<float> term =
            entropy.term(shifted[i], expf(shifted[i]), col + i == label, class_weights[i]);
        tally.add(weight * term.loss, 0, 0, 0);
        return term.slope * (weight * factor);
      });
      if (op.gradient) Row<T, N>(op.gradient, row).set(col, delta);
      bias_gradient.add(delta);
    });

    if (threadIdx.x != 0 || cols == 0) return;
    if (!known) return tally.add_bad_label();
    tally.add(0, weight * label_weight, logits.best() == label ? weight : 0, weight);
  });
  bias_gradient.finish(op.bias_gradient, threadIdx.x * N, op.outputs.cols, scratch);
  tally.finish(op.totals);
}

template <class T>
__global__ void __launch_bounds__(block_size) softmax(const Softmax op) {
  for_each_row(op.x, [&](Index row, int cols) {
    const Logits<T> logits(op.x, row, op.bias, cols);
    const float inverse = 1 / logits.sum();
    for_each_pack<N>(cols, [&](int col) {
      const Pack<N> shifted = logits.shifted(col);
      Row<float, N>(op.y, row).set(col,
                                   make_pack<N>([&](int i) { return expf(shifted[i]) * inverse; }));
    });
  });
}

__global__ void __launch_bounds__(block_size) sum_weights(const SumWeights op, Scratch* scratch) {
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
