// What reductions accumulate, and the arithmetic of the norms. See README.md.

/// N running sums. Like Moments, it is an array of parts that `merge` combines.
template <class V, int N>
struct Sums {
  static constexpr int size = N;
  V part[N];

  LAMINA_FORMULA void merge(const Sums& other) {
    for (int i = 0; i < N; ++i) part[i] = part[i] + other.part[i];
  }
};

/// A count, a mean and the summed squares around that mean. Merging them, as Chan, Golub and
/// LeVeque do, never subtracts two large sums, so a large mean costs no accuracy.
template <class V>
struct Moments {
  static constexpr int size = 3;
  V part[size];

  LAMINA_FORMULA static Moments of(V x) { return {{V(1.0f), x, V(0.0f)}}; }
  LAMINA_FORMULA V count() const { return part[0]; }
  LAMINA_FORMULA V mean() const { return part[1]; }
  LAMINA_FORMULA V squares() const { return part[2]; }
  LAMINA_FORMULA void shift(V offset) { part[1] = part[1] + offset; }

  /// As if each value counted only `weight` times.
  LAMINA_FORMULA Moments times(float weight) const {
    return {{weight * count(), mean(), weight * squares()}};
  }

  LAMINA_FORMULA void merge(const Moments& other) {
    const V total = count() + other.count();
    const V share = select(total > 0.0f, other.count() / total, V(0.0f));
    const V gap = other.mean() - mean();
    part[2] = squares() + other.squares() + count() * share * gap * gap;
    part[1] = mean() + share * gap;
    part[0] = total;
  }
};

template <class V>
LAMINA_FORMULA V inverse_deviation(V variance, float eps) {
  return 1.0f / sqrt(variance + eps);
}

/// Moves BatchNorm's running mean and unbiased running variance towards a batch's.
template <class V>
LAMINA_FORMULA void track(const Moments<V>& batch, float momentum, V& mean, V& variance) {
  mean = mean + momentum * (batch.mean() - mean);
  variance = variance + momentum * (batch.squares() / (batch.count() - 1.0f) - variance);
}

/// The gradient that reaches a norm's input. `pull` is the gradient for the standardised value,
/// and the two means, over whatever was standardised together, are of pull and of pull * standard.
template <class V>
LAMINA_FORMULA V norm_input_gradient(V pull, V standard, V mean_pull, V mean_product, V inverse) {
  return (pull - mean_pull - standard * mean_product) * inverse;
}
