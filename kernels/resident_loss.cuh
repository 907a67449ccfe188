#pragma once

// The loss of one row, in one thread.

#include "resident_home.cuh"

namespace lamina::cuda::resident {

/// Where in a record the row's tally replaces its first outputs. A tally holds the first four
/// members of a Totals.
__device__ __forceinline__ int tally_place() {
  return plan().links[model().chain.depth - 1].outputs;
}

/// In training it also turns the last link's slopes into deltas. They are those of the batch's
/// summed loss, since the divisor of its mean is known only once all its bands are through.
template <bool training>
class RowLoss {
 public:
  __device__ __forceinline__ RowLoss(Quad* record, float weight)
      : outputs_(record + tally_place()),
        deltas_(record + plan().links[model().chain.depth - 1].deltas),
        targets_(record + plan().targets),
        cols_(model().chain.outputs()),
        weight_(weight) {}

  __device__ __forceinline__ void compute() const {
    const LossRule rule = model().chain.loss;
    *outputs_ = rule.kind == LossKind::cross_entropy ? cross_entropy(rule) : elementwise(rule);
  }

 private:
  __device__ __forceinline__ Quad elementwise(LossRule rule) const {
    const LossTerm<float> sum = add_terms([&](int quad) {
      return [rule, outputs = outputs_[quad], targets = targets_[quad], columns = columns()[quad]](
                 int i) { return loss_term(rule, outputs[i], targets[i], columns[i]); };
    });
    const float answers = weight_ * static_cast<float>(cols_);
    return {weight_ * sum.loss, answers, weight_ * sum.score, answers};
  }

  __device__ __forceinline__ Quad cross_entropy(LossRule rule) const {
    const float label = (*targets_)[0];
    if (!is_label(label, cols_)) {
      for (int quad = 0; training && 4 * quad < cols_; ++quad) deltas_[quad] = {};
      return {};
    }

    float largest = -INFINITY;
    int best = 0;
    for_each_output([&](int col, float logit) {
      if (logit > largest) best = col;
      largest = fmaxf(largest, logit);
    });
    float powers = 0;
    for_each_output([&](int, float logit) { powers += expf(logit - largest); });

    const int hit = static_cast<int>(label);
    const float label_weight = shared_at<float>(plan().at.columns)[hit];
    const EntropyRow<float> entropy(rule, label_weight, powers, logf(powers));
    const LossTerm<float> sum = add_terms([&](int quad) {
      return [&, quad, logits = outputs_[quad], class_weights = columns()[quad]](int i) {
        const float shifted = logits[i] - largest;
        return entropy.term(shifted, expf(shifted), 4 * quad + i == hit, class_weights[i]);
      };
    });
    const bool is_right = best == hit && !isnan(powers);
    return {weight_ * sum.loss, weight_ * label_weight, is_right ? weight_ : 0, weight_};
  }

  /// Sums the losses and scores of all outputs, and applies their slopes. `terms_of(quad)` loads
  /// what a quad needs, and returns a function that gives the term of each of its columns.
  template <class TermsOf>
  __device__ __forceinline__ LossTerm<float> add_terms(TermsOf terms_of) const {
    LossTerm<float> sum = {};
#pragma unroll 1
    for (int quad = 0; 4 * quad < cols_; ++quad) {
      const auto term_of = terms_of(quad);
      const Quad slopes = training ? deltas_[quad] : Quad{};
      Quad deltas = {};
      for_each_column(quad, [&](int i) {
        const LossTerm<float> term = term_of(i);
        sum.loss += term.loss;
        sum.score += term.score;
        deltas[i] = term.slope * weight_ * slopes[i];
      });
      if constexpr (training) deltas_[quad] = deltas;
    }
    return sum;
  }

  template <class Use>
  __device__ __forceinline__ void for_each_output(Use use) const {
#pragma unroll 1
    for (int quad = 0; 4 * quad < cols_; ++quad) {
      const Quad outputs = outputs_[quad];
      for_each_column(quad, [&](int i) { use(4 * quad + i, outputs[i]); });
    }
  }

  /// Skips the padding.
  template <class Use>
  __device__ __forceinline__ void for_each_column(int quad, Use use) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      use(i);
      if (4 * quad + i + 1 == cols_) break;
    }
  }

  __device__ __forceinline__ static const Quad* columns() {
    return shared_at<Quad>(plan().at.columns);
  }

  Quad* outputs_;
  Quad* deltas_;
  const Quad* targets_;
  int cols_;
  float weight_;
};

}  // namespace lamina::cuda::resident
