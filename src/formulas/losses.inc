// What one output adds to a loss. Include after activations.inc; see README.md.

template <class V>
struct LossTerm {
  V loss;   ///< In the target's own units.
  V slope;  ///< With respect to the output, of the loss in the scaled units that it learns in.
  V score;  ///< The squared error in the target's own units, or 1 for a right answer.
};

/// For the losses that take each output by itself. `column` is the output's positive weight under
/// binary cross-entropy, and otherwise the deviation that its target was divided by.
template <class V>
LAMINA_FORMULA LossTerm<V> loss_term(LossRule rule, V output, V target, V column) {
  if (rule.kind == LossKind::bce) {
    const Logistic<V> chance(output);
    const V soft = log1p(chance.tail);
    const V negative = 1.0f - target;
    const V positive = column * target;
    const V said_yes = select(output > 0.0f, V(1.0f), V(0.0f));
    const V said_no = select(output <= 0.0f, V(1.0f), V(0.0f));
    return {negative * (positive_part(output) + soft) + positive * (positive_part(-output) + soft),
            negative * chance.above - positive * chance.below,
            select(target > 0.5f, said_yes, said_no)};
  }

  const V error = output - target;
  const V distance = abs(error * column);
  const V square = distance * distance;
  if (rule.kind == LossKind::mse) return {square, 2.0f * error, square};
  const V sign = select(error > 0.0f, V(1.0f), select(error < 0.0f, V(-1.0f), error));
  if (rule.kind == LossKind::l1) return {distance, sign, square};
  const V delta = rule.delta;
  return {select(distance < delta, 0.5f * square, delta * (distance - 0.5f * delta)),
          select(distance < delta, error, delta / column * sign), square};
}

/// Cross-entropy within one row. With t the classes' weighted and smoothed targets, the loss is
/// -Σ t log p, and its slope for one logit is p Σt - t.
template <class V>
struct EntropyRow {
  V hit;      ///< The part of the target that only the label gets.
  V spread;   ///< The part that every class gets.
  V log_sum;  ///< Of exp(logit - largest logit) over the row.
  V gain;     ///< Σt over that sum.

  LAMINA_FORMULA EntropyRow(LossRule rule, V label_weight, V sum, V log_of_sum)
      : hit(1.0f - rule.smoothing),
        spread(rule.spread),
        log_sum(log_of_sum),
        gain(((1.0f - rule.smoothing) * label_weight + rule.spread * rule.class_weight_sum) / sum) {
  }

  /// `shifted` is the logit less the row's largest, and `power` is exp(shifted).
  template <class Condition>
  LAMINA_FORMULA LossTerm<V> term(V shifted, V power, Condition is_label, V class_weight) const {
    const V target = class_weight * select(is_label, hit + spread, spread);
    return {select(target > 0.0f, target * (log_sum - shifted), V(0.0f)), gain * power - target,
            V(0.0f)};
  }
};
