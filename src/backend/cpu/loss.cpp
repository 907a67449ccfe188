// Losses with their gradients and scores in one pass, and the softmax.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/loss.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

/// A row's logits less their largest, and the exponentials of those, kept in scratch memory.
class Exponentials {
 public:
  HWY_INLINE Exponentials(Row logits, const float* bias, Index cols, float* scratch)
      : shifted_(scratch), powers_(scratch + round_up(cols, lanes)) {
    Floats largest = -INFINITY;
    for (Index col = 0; col < cols; col += lanes) {
      const Floats logit = within(cols, col, logits[col] + load_or(bias, col, 0), -INFINITY);
      store(shifted_ + col, logit);
      largest = max(largest, logit);
    }
    largest = max_of(largest);

    Floats sum = 0.0f;
    Floats best = INFINITY;
    for (Index col = 0; col < cols; col += lanes) {
      const Floats shifted = load(shifted_ + col) - largest;
      const Floats power = exp(shifted);
      store(shifted_ + col, shifted);
      store(powers_ + col, power);
      sum = sum + power;
      best = min(best, select(shifted == 0.0f, columns_from(col), INFINITY));
    }
    sum_ = sum_of(sum);
    best_ = std::isnan(sum_) ? sum_ : min_of(best);
  }

  [[nodiscard]] HWY_INLINE Floats shifted(Index col) const { return load(shifted_ + col); }
  [[nodiscard]] HWY_INLINE Floats power(Index col) const { return load(powers_ + col); }
  [[nodiscard]] HWY_INLINE float sum() const { return sum_; }
  /// The first column with the largest logit, or NaN.
  [[nodiscard]] HWY_INLINE float best() const { return best_; }

 private:
  float* shifted_;
  float* powers_;
  float sum_;
  float best_;
};

/// Both kinds of row call `write(col, slope)` for each vector, and return their unweighted totals.
template <class Write>
HWY_INLINE Totals entropy_row(const ComputeLoss& op, Index row, float* scratch, Write write) {
  const Index cols = op.outputs.cols;
  const float label = Row(op.targets, row).first();
  if (!is_label(label, cols)) {
    for (Index col = 0; col < cols; col += lanes) write(col, 0.0f);
    return {.bad_labels = 1};
  }
  const Exponentials logits(Row(op.outputs, row), op.bias, cols, scratch);
  const float label_weight = op.columns ? op.columns[static_cast<Index>(label)] : 1;
  const EntropyRow<Floats> entropy(op.rule, label_weight, logits.sum(), std::log(logits.sum()));
  Floats loss = 0.0f;
  for (Index col = 0; col < cols; col += lanes) {
    const LossTerm<Floats> term =
        entropy.term(logits.shifted(col), logits.power(col), columns_from(col) == label,
                     load_or(op.columns, col, 1));
    loss = loss + within(cols, col, term.loss);
    write(col, term.slope);
  }
  return {sum_of(loss), label_weight, logits.best() == label ? 1.0 : 0.0, 1};
}

template <LossKind Kind, class Write>
HWY_INLINE Totals elementwise_row(const ComputeLoss& op, Index row, Write write) {
  const LossRule rule = {Kind, op.rule.delta};
  const Index cols = op.outputs.cols;
  const Row outputs(op.outputs, row);
  const Row targets(op.targets, row);
  Floats loss = 0.0f;
  Floats score = 0.0f;
  for_vectors(cols, [&](auto col) {
    const LossTerm<Floats> term = loss_term(rule, outputs[col] + load_or(op.bias, col, 0),
                                            targets[col], load_or(op.columns, col, 1));
    loss = loss + within(cols, col, term.loss);
    score = score + within(cols, col, term.score);
    write(col, term.slope);
  });
  return {sum_of(loss), static_cast<double>(cols), sum_of(score), static_cast<double>(cols)};
}

template <LossKind Kind>
HWY_NOINLINE HWY_FLATTEN void loss_of_kind(const ComputeLoss op, const Worker& worker) {
  BiasGradient bias_gradient(worker, op.outputs.cols, op.bias_gradient);
  const float factor = op.gradient_factor();
  const Range rows = worker.share(op.outputs.rows);
  Totals totals;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float weight = op.row_weights ? op.row_weights[row] : 1;
    const Row gradient(op.gradient, row);
    const auto write = [&](auto col, Floats slope) {
      if (!gradient) return;
      gradient.set(col, slope * (weight * factor));
      bias_gradient.add(col, slope * (weight * factor));
    };
    if constexpr (Kind == LossKind::cross_entropy) {
      totals.add(entropy_row(op, row, bias_gradient.spare(), write), weight);
    } else {
      totals.add(elementwise_row<Kind>(op, row, write), weight);
    }
    bias_gradient.end_row();
  }
  op.totals[worker.index()].add(totals);
  bias_gradient.finish();
}

void compute_loss(const ComputeLoss& op, const Worker& worker) {
  switch (op.rule.kind) {
    case LossKind::mse: return loss_of_kind<LossKind::mse>(op, worker);
    case LossKind::l1: return loss_of_kind<LossKind::l1>(op, worker);
    case LossKind::huber: return loss_of_kind<LossKind::huber>(op, worker);
    case LossKind::bce: return loss_of_kind<LossKind::bce>(op, worker);
    case LossKind::cross_entropy: return loss_of_kind<LossKind::cross_entropy>(op, worker);
  }
}

void sum_weights(const SumWeights& op, const Worker& worker) {
  const Range rows = worker.share(op.targets.rows);
  double sum = 0;
  for (Index row = rows.begin; row < rows.end; ++row) sum += op.weight_of(row);
  sum = sum_over(worker, sum);
  if (worker.index() == 0) op.finish(sum);
}

HWY_FLATTEN void softmax(const Softmax op, const Worker& worker) {
  const Range rows = worker.share(op.x.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Exponentials logits(Row(op.x, row), op.bias, op.x.cols, worker.scratch());
    const Row y(op.y, row);
    const float inverse = 1 / logits.sum();
    for (Index col = 0; col < op.x.cols; col += lanes) y.set(col, logits.power(col) * inverse);
  }
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

LAMINA_DISPATCH(SumWeights, sum_weights)
LAMINA_DISPATCH(ComputeLoss, compute_loss)
LAMINA_DISPATCH(Softmax, softmax)

}  // namespace lamina::cpu
#endif
