#pragma once

// The loss of one row, in one thread.

#include "resident/home.cuh"

namespace lamina::cuda::resident {

/// In training it also turns the last link's slopes into deltas. They are those of the batch's
/// summed loss, since the divisor of its mean is known only once all its bands are through.
template <bool training>
class RowLoss {
 public:
  __device__ __forceinline__ RowLoss(const Wiring& last, int place)
      : outputs_(last.outputs_at, place),
        deltas_(last.deltas_at, place),
        targets_(plan().targets_at, place),
        columns_(shared_at<float>(plan().columns_at)),
        cols_(last.outputs),
        weight_(shared_at<float>(plan().row_weights_at)[place]) {}

  /// What the row adds to the totals. One that is not real only fills up a quad.
  __device__ __forceinline__ Quad tally(bool is_real) const {
    const LossRule rule = model().chain.loss;
    if (is_real && rule.kind != LossKind::cross_entropy) return elementwise(rule);
    if (is_real && is_label(targets_[0], cols_)) return cross_entropy(rule);
    if constexpr (training) for_each_column([&](int col) { deltas_[col] = 0; });
    return {};
  }

 private:
  __device__ __forceinline__ Quad elementwise(LossRule rule) const {
    const LossTerm<float> sum = add_terms(
        [&](int col) { return loss_term(rule, outputs_[col], targets_[col], columns_[col]); });
    const float answers = weight_ * static_cast<float>(cols_);
    return {weight_ * sum.loss, answers, weight_ * sum.score, answers};
  }

  __device__ __forceinline__ Quad cross_entropy(LossRule rule) const {
    float largest = -INFINITY;
    int best = 0;
    for_each_column([&](int col) {
      if (outputs_[col] > largest) best = col;
      largest = fmaxf(largest, outputs_[col]);
    });
    float powers = 0;
    for_each_column([&](int col) { powers += expf(outputs_[col] - largest); });

    const int label = static_cast<int>(targets_[0]);
    const EntropyRow<float> entropy(rule, columns_[label], powers, logf(powers));
    const LossTerm<float> sum = add_terms([&](int col) {
      const float shifted = outputs_[col] - largest;
      return entropy.term(shifted, expf(shifted), col == label, columns_[col]);
    });
    const bool is_right = best == label && !isnan(powers);
    return {weight_ * sum.loss, weight_ * columns_[label], is_right ? weight_ : 0, weight_};
  }

  /// Sums the losses and scores of all outputs, and applies their slopes.
  template <class TermOf>
  __device__ __forceinline__ LossTerm<float> add_terms(TermOf term_of) const {
    LossTerm<float> sum = {};
    for_each_column([&](int col) {
      const LossTerm<float> term = term_of(col);
      sum.loss += term.loss;
      sum.score += term.score;
      if constexpr (training) deltas_[col] *= term.slope * weight_;
    });
    return sum;
  }

  template <class Use>
  __device__ __forceinline__ void for_each_column(Use use) const {
    int col = 0;
#pragma unroll 1
    do use(col);
    while (++col != cols_);
  }

  Across<float> outputs_;
  Across<float> deltas_;
  Across<float> targets_;
  const float* columns_;
  int cols_;
  float weight_;
};

}  // namespace lamina::cuda::resident
