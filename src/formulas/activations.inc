// Each activation's value and slope at x. None overflows at any x that its result can hold, and
// each turns NaN into NaN. See README.md for how this file is included.

/// The logistic function of x and of -x, each to full relative accuracy.
template <class V>
struct Logistic {
  V tail;  ///< exp(-|x|)
  V above;
  V below;
  V product;  ///< Of the two.

  LAMINA_FORMULA explicit Logistic(V x) : tail(exp(-abs(x))) {
    const V large = 1.0f / (1.0f + tail);
    const V small = tail * large;
    above = select(x >= 0.0f, large, small);
    below = select(x >= 0.0f, small, large);
    product = large * small;
  }

  LAMINA_FORMULA V slope() const { return product; }
};

template <class V>
LAMINA_FORMULA V positive_part(V x) {
  return select(x <= 0.0f, V(0.0f), x);
}

template <class V>
LAMINA_FORMULA V negative_part(V x) {
  return select(x > 0.0f, V(0.0f), x);
}

template <class V>
struct IdentityFormula {
  LAMINA_FORMULA V value(V x) const { return x; }
  LAMINA_FORMULA V slope(V) const { return 1.0f; }
};

template <class V>
struct ReluFormula {
  LAMINA_FORMULA V value(V x) const { return positive_part(x); }
  LAMINA_FORMULA V slope(V x) const { return select(x <= 0.0f, V(0.0f), V(1.0f)); }
};

template <class V>
struct LeakyReluFormula {
  float leak;
  LAMINA_FORMULA V value(V x) const { return x * slope(x); }
  LAMINA_FORMULA V slope(V x) const { return select(x > 0.0f, V(1.0f), V(leak)); }
};

template <class V>
struct SigmoidFormula {
  LAMINA_FORMULA V value(V x) const { return Logistic<V>(x).above; }
  LAMINA_FORMULA V slope(V x) const { return Logistic<V>(x).slope(); }
};

template <class V>
struct TanhFormula {
  LAMINA_FORMULA V value(V x) const { return tanh(x); }
  LAMINA_FORMULA V slope(V x) const { return 4.0f * Logistic<V>(2.0f * x).slope(); }
};

template <class V>
struct SoftplusFormula {
  LAMINA_FORMULA V value(V x) const { return positive_part(x) + log1p(exp(-abs(x))); }
  LAMINA_FORMULA V slope(V x) const { return Logistic<V>(x).above; }
};

template <class V>
struct SiluFormula {
  LAMINA_FORMULA V value(V x) const { return x * Logistic<V>(x).above; }
  LAMINA_FORMULA V slope(V x) const {
    const Logistic<V> gate(x);
    return gate.above + x * gate.slope();
  }
};

template <class V>
struct GeluFormula {
  LAMINA_FORMULA V value(V x) const { return x * distribution(x); }
  LAMINA_FORMULA V slope(V x) const { return distribution(x) + x * 0.39894228f * bell(x); }

  LAMINA_FORMULA static V bell(V x) { return exp(-0.5f * x * x); }

  // The normal distribution function within 7.5e-8, by Abramowitz and Stegun's formula 26.2.17.
  LAMINA_FORMULA static V distribution(V x) {
    const V t = 1.0f / (1.0f + 0.2316419f * abs(x));
    const V series =
        0.319381530f +
        t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f)));
    const V tail = 0.39894228f * bell(x) * t * series;
    return select(x > 0.0f, 1.0f - tail, tail);
  }
};

// (1 + tanh u) / 2 is the logistic function of 2u.
template <class V>
struct GeluTanhFormula {
  static constexpr float linear = 1.5957691216f;  // 2 √(2/π)
  static constexpr float cubic = 0.044715f * linear;

  LAMINA_FORMULA static Logistic<V> gate(V x) { return Logistic<V>(x * (linear + cubic * x * x)); }
  LAMINA_FORMULA V value(V x) const { return x * gate(x).above; }
  LAMINA_FORMULA V slope(V x) const {
    const Logistic<V> open = gate(x);
    return open.above + x * open.slope() * (linear + 3.0f * cubic * x * x);
  }
};

template <class V>
struct EluFormula {
  float alpha;
  LAMINA_FORMULA V value(V x) const { return positive_part(x) + alpha * expm1(negative_part(x)); }
  LAMINA_FORMULA V slope(V x) const {
    return select(x > 0.0f, V(1.0f), alpha * exp(negative_part(x)));
  }
};

// With p and q the logistic function of x and -x, tanh(softplus x) is p (1 + q) / (1 + q²).
template <class V>
struct MishFormula {
  LAMINA_FORMULA V value(V x) const {
    const Logistic<V> gate(x);
    return x * gate.above * (1.0f + gate.below) / (1.0f + gate.below * gate.below);
  }
  LAMINA_FORMULA V slope(V x) const {
    const Logistic<V> gate(x);
    const V share = 1.0f / (1.0f + gate.below * gate.below);
    const V sech = 2.0f * gate.below * share;
    return gate.above * ((1.0f + gate.below) * share + x * sech * sech);
  }
};

template <class V>
struct SineFormula {
  float frequency;
  LAMINA_FORMULA V value(V x) const { return sin(frequency * x); }
  LAMINA_FORMULA V slope(V x) const { return frequency * cos(frequency * x); }
};

/// Calls `use` with the formula of an activation, so that the choice is made outside its loops.
template <class V, class Use>
LAMINA_FORMULA void with_formula(Activation activation, Use use) {
  switch (activation.kind) {
    case ActivationKind::identity: use(IdentityFormula<V>{}); break;
    case ActivationKind::relu: use(ReluFormula<V>{}); break;
    case ActivationKind::leaky_relu: use(LeakyReluFormula<V>{activation.parameter}); break;
    case ActivationKind::sigmoid: use(SigmoidFormula<V>{}); break;
    case ActivationKind::tanh: use(TanhFormula<V>{}); break;
    case ActivationKind::softplus: use(SoftplusFormula<V>{}); break;
    case ActivationKind::silu: use(SiluFormula<V>{}); break;
    case ActivationKind::gelu: use(GeluFormula<V>{}); break;
    case ActivationKind::gelu_tanh: use(GeluTanhFormula<V>{}); break;
    case ActivationKind::elu: use(EluFormula<V>{activation.parameter}); break;
    case ActivationKind::mish: use(MishFormula<V>{}); break;
    case ActivationKind::sine: use(SineFormula<V>{activation.parameter}); break;
  }
}
