#pragma once

// What the losses and the softmax make of a row of outputs, wherever that row is kept.

#include "reduce.cuh"

namespace lamina::cuda {

/// A thread's share of the totals.
class Tally {
 public:
  using Space = MergeSpace<Sums<float, 5>>;

  __device__ __forceinline__ void add(float loss, float divisor, float score, float answers) {
    sums_[0].merge({{loss, divisor, score, answers, 0}});
  }
  __device__ __forceinline__ void add_bad_label() { sums_[0].part[4] += 1; }

  __device__ __forceinline__ void finish(Totals* slots) {
    __shared__ Space space;
    finish(slots, space);
  }

  __device__ __forceinline__ void finish(Totals* slots, Space& space) {
    merge_in_block(sums_, 1, space);
    if (thread_rank() != 0) return;
    const float (&sum)[5] = sums_[0].part;
    slots[blockIdx.y * gridDim.x + blockIdx.x].add({sum[0], sum[1], sum[2], sum[3], sum[4]});
  }

 private:
  Sums<float, 5> sums_[1] = {};
};

/// Tallies the first `count` outputs of a pack, and gives their slopes times weight and factor.
template <int N>
__device__ __forceinline__ Pack<N> elementwise_slopes(const LossRule& rule, const Pack<N>& outputs,
                                                      const Pack<N>& targets, const Pack<N>& column,
                                                      int count, float weight, float factor,
                                                      Tally& tally) {
  return make_pack<N>([&](int i) {
    if (i >= count) return 0.0f;
    const LossTerm<float> term = loss_term(rule, outputs[i], targets[i], column[i]);
    tally.add(weight * term.loss, weight, weight * term.score, weight);
    return term.slope * (weight * factor);
  });
}

/// ComputeLoss for a thread's packs, which share their columns.
template <class T, int N = mixed_pack>
class ElementwiseLoss {
 public:
  __device__ __forceinline__ ElementwiseLoss(const ComputeLoss& op, int col, float factor)
      : op_(op),
        col_(col),
        factor_(factor),
        bias_(load_or<N>(op.bias, col, 0)),
        column_(load_or<N>(op.columns, col, 1)) {}

  /// Writes a row's pack of the gradient, and returns it.
  __device__ __forceinline__ Pack<N> operator()(Index row, const Pack<N>& outputs,
                                                Tally& tally) const {
    const Pack<N> targets = Row<float, N>(op_.targets, row)[col_];
    const float weight = op_.row_weights ? op_.row_weights[row] : 1;
    const Pack<N> delta =
        elementwise_slopes(op_.rule, make_pack<N>([&](int i) { return outputs[i] + bias_[i]; }),
                           targets, column_, op_.outputs.cols - col_, weight, factor_, tally);
    if (op_.gradient) Row<T, N>(op_.gradient, row).set(col_, delta);
    return delta;
  }

 private:
  const ComputeLoss& op_;
  int col_;
  float factor_;
  Pack<N> bias_;
  Pack<N> column_;
};

/// A row of logits, shared by the lanes of a row, with what the softmax needs to know of it.
template <class T, Within within, int N = mixed_pack>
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
    largest_ = across_row<within>(largest, [](float a, float b) { return fmaxf(a, b); });

    float sum = 0;
    float best = INFINITY;
    for_each_pack<N>(cols, [&](int col) {
      const Pack<N> logits = shifted(col);
      unrolled<N>([&](int i) {
        sum += expf(logits[i]);
        if (logits[i] == 0) best = fminf(best, col + i);
      });
    });
    sum_ = row_sum<within>(sum);
    best = across_row<within>(best, [](float a, float b) { return fminf(a, b); });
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

/// Tallies a row as for_each_row gives it, and calls `use(col, slopes)` for this thread's packs.
template <class T, Within within, int N = mixed_pack, class Use>
__device__ __forceinline__ void cross_entropy_slopes(const ComputeLoss& op, Index row, int cols,
                                                     float label, float weight, float factor,
                                                     Tally& tally, Use use) {
  const bool known = is_label(label, op.outputs.cols);
  const float label_weight = op.columns && known ? op.columns[static_cast<int>(label)] : 1;
  const Logits<T, within> logits(op.outputs, row, op.bias, cols);
  const EntropyRow<float> entropy(op.rule, label_weight, logits.sum(), logf(logits.sum()));

  for_each_pack<N>(cols, [&](int col) {
    const Pack<N> shifted = logits.shifted(col);
    const Pack<N> class_weights = load_or<N>(op.columns, col, 1);
    const Pack<N> slopes = make_pack<N>([&](int i) {
      if (!known || col + i >= cols) return 0.0f;
      const LossTerm<float> term =
          entropy.term(shifted[i], expf(shifted[i]), col + i == label, class_weights[i]);
      tally.add(weight * term.loss, 0, 0, 0);
      return term.slope * (weight * factor);
    });
    use(col, slopes);
  });

  if (threadIdx.x != 0 || cols == 0) return;
  if (!known) return tally.add_bad_label();
  tally.add(0, weight * label_weight, logits.best() == label ? weight : 0, weight);
}

/// ComputeLoss for such a row. `see` is shown each of this thread's packs of the gradient.
template <class T, Within within, int N = mixed_pack, class See>
__device__ __forceinline__ void score_labelled_row(const ComputeLoss& op, Index row, int cols,
                                                   float factor, Tally& tally, See see) {
  const float label = Row<float>(op.targets, row).first();
  const float weight = op.row_weights ? op.row_weights[row] : 1;
  const auto keep = [&](int col, const Pack<N>& delta) {
    if (op.gradient) Row<T, N>(op.gradient, row).set(col, delta);
    see(delta);
  };
  cross_entropy_slopes<T, within>(op, row, cols, label, weight, factor, tally, keep);
}

/// For a row as for_each_row gives it.
template <class T, Within within, int N = mixed_pack>
__device__ __forceinline__ void write_softmax(const Softmax& op, Index row, int cols) {
  const Logits<T, within> logits(op.x, row, op.bias, cols);
  const float inverse = 1 / logits.sum();
  for_each_pack<N>(cols, [&](int col) {
    const Pack<N> shifted = logits.shifted(col);
    Row<float, N>(op.y, row).set(col,
                                 make_pack<N>([&](int i) { return expf(shifted[i]) * inverse; }));
  });
}

}  // namespace lamina::cuda
