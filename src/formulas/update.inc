// One optimizer step for one parameter. See README.md for how this file is included.

/// `first` and `second` are its running moments; a rule that keeps none leaves them alone.
template <class V>
LAMINA_FORMULA void apply_update(const UpdateRule& rule, const StepFactors& factors, V gradient,
                                 V& weight, V& first, V& second) {
  gradient = gradient * factors.gradient + rule.l2 * weight;
  if (rule.keeps_second) {
    second = rule.second_keep * second + rule.second_take * gradient * gradient;
  }

  V direction = gradient;
  if (rule.kind == UpdateKind::adam) {
    first = rule.first_keep * first + rule.first_take * gradient;
    direction = factors.first * first / (factors.second * sqrt(second) + rule.eps);
  } else {
    if (rule.kind == UpdateKind::rmsprop) direction = gradient / (sqrt(second) + rule.eps);
    if (rule.keeps_first) {
      first = rule.first_keep * first + direction;
      direction = rule.nesterov ? direction + rule.first_keep * first : first;
    }
  }
  weight = weight - factors.rate * (direction + rule.decoupled * weight);
}
