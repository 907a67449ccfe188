// Bias, activation, dropout and residual in one pass, and the same backwards.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/pointwise.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

/// Philox4x32-10 on half a vector of counters at once. Each word has a 64-bit lane to itself, so
/// one multiplication gives both halves of its product; the upper half of a lane is ignored.
class Philox {
 public:
  using PairTag = hn::Repartition<std::uint64_t, FloatTag>;
  using WordTag = hn::Repartition<std::uint32_t, FloatTag>;
  using Pairs = hn::Vec<PairTag>;
  using Words = hn::Vec<WordTag>;

  static constexpr Index chains = 2;  // One alone would wait on its own multiplications.
  static constexpr Index span = 2 * lanes * chains;

  HWY_INLINE Philox(const DropoutRule& rule, Index step)
      : stream_(mask_stream(rule, step)), step_(static_cast<std::uint32_t>(step)) {
    auto low = static_cast<std::uint32_t>(rule.seed);
    auto high = static_cast<std::uint32_t>(rule.seed >> 32U);
    for (auto& key : keys_) {
      key[0] = hn::Set(PairTag(), low);
      key[1] = hn::Set(PairTag(), high);
      low += 0x9E3779B9U;
      high += 0xBB67AE85U;
    }
    // Interleaving works within 128-bit blocks. With the counters in this order, it yields columns
    // in theirs.
    std::uint64_t order[lanes / 2];
    for (Index lane = 0; lane < lanes / 2; ++lane) order[lane] = lane / 2 + lane % 2 * (lanes / 4);
    order_ = hn::LoadU(PairTag(), order);
  }

  /// Calls `use(col, words)` for the next `span` columns from `col`, a vector at a time.
  template <class Use>
  HWY_INLINE void generate(Index row, Index col, Use use) const {
    const PairTag pairs;
    struct {
      Pairs a, b, c, d;
    } states[chains];
    for (Index i = 0; i < chains; ++i) {
      states[i] = {hn::Add(order_, hn::Set(pairs, (col + 2 * lanes * i) / 4)), hn::Set(pairs, row),
                   hn::Set(pairs, stream_), hn::Set(pairs, step_)};
    }
#pragma GCC unroll 10
    for (const auto& key : keys_) {
      for (auto& [a, b, c, d] : states) {
        const Pairs left = times(a, 0xD2511F53U);
        const Pairs right = times(c, 0xCD9E8D57U);
        a = hn::Xor(hn::ShiftRight<32>(right), hn::Xor(b, key[0]));
        c = hn::Xor(hn::ShiftRight<32>(left), hn::Xor(d, key[1]));
        b = right;
        d = left;
      }
    }
    for (const auto& [a, b, c, d] : states) {
      use(col, hn::BitCast(WordTag(), hn::InterleaveLower(pairs, join(a, b), join(c, d))));
      use(col + lanes, hn::BitCast(WordTag(), hn::InterleaveUpper(pairs, join(a, b), join(c, d))));
      col += 2 * lanes;
    }
  }

 private:
  HWY_INLINE static Pairs times(Pairs x, std::uint32_t factor) {
    return hn::MulEven(hn::BitCast(WordTag(), x), hn::Set(WordTag(), factor));
  }

  HWY_INLINE static Pairs join(Pairs low, Pairs high) {
    return hn::Or(hn::And(low, hn::Set(PairTag(), 0xFFFFFFFFU)), hn::ShiftLeft<32>(high));
  }

  Pairs keys_[10][2];
  Pairs order_;
  std::uint32_t stream_;
  std::uint32_t step_;
};

/// What dropout multiplies by, one row at a time.
class Mask {
 public:
  HWY_INLINE Mask(const DropoutRule& rule, Index cols, float* scratch)
      : philox_(rule, rule.step ? *rule.step : 0),
        rule_(rule),
        cols_(cols),
        factors_(rule.step ? scratch : nullptr) {}

  /// Null where every factor is the rule's scale.
  HWY_INLINE const float* of(Index row) const {
    if (factors_ != nullptr) draw(row);
    return factors_;
  }

 private:
  HWY_NOINLINE HWY_FLATTEN void draw(Index row) const {
    const auto threshold = hn::Set(Philox::WordTag(), rule_.threshold);
    const Floats scale = rule_.scale;
    const Index cols = cols_;
    float* factors = factors_;
    for (Index first = 0; first < cols; first += Philox::span) {
      philox_.generate(row, first, [&](Index col, Philox::Words words) {
        store(factors + col, select(hn::RebindMask(tag, hn::Lt(words, threshold)), 0.0f, scale));
      });
    }
  }

  Philox philox_;
  DropoutRule rule_;
  Index cols_;
  float* factors_;
};

template <class Formula>
HWY_NOINLINE HWY_FLATTEN void forward_with(Formula formula, const Pointwise op,
                                           const Worker& worker) {
  const Mask mask(op.dropout, op.x.cols, worker.scratch());
  const Range rows = worker.share(op.x.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float* factors = mask.of(row);
    const Row x(op.x, row);
    const Row y(op.y, row);
    const Row skip(op.skip, row);
    for (Index col = 0; col < op.x.cols; col += lanes) {
      const Floats value = formula.value(x[col] + load_or(op.bias, col, 0)) *
                           load_or(factors, col, op.dropout.scale);
      y.set(col, skip ? value + skip[col] : value);
    }
  }
}

template <class Formula>
HWY_NOINLINE HWY_FLATTEN void backward_with(Formula formula, const PointwiseGradient op,
                                            const Worker& worker) {
  BiasGradient bias_gradient(worker, op.dy.cols, op.bias_gradient);
  const Mask mask(op.dropout, op.dy.cols, bias_gradient.spare());
  const Range rows = worker.share(op.dy.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float* factors = mask.of(row);
    const Row dy(op.dy, row);
    const Row dx(op.dx, row);
    const Row x(op.x, row);
    for (Index col = 0; col < op.dy.cols; col += lanes) {
      Floats delta = dy[col] * load_or(factors, col, op.dropout.scale);
      if (x) delta = delta * formula.slope(x[col] + load_or(op.bias, col, 0));
      if (dx) dx.set(col, delta);
      bias_gradient.add(col, delta);
    }
    bias_gradient.end_row();
  }
  bias_gradient.finish();
}

void forward(const Pointwise& op, const Worker& worker) {
  with_formula<Floats>(op.activation, [&](auto formula) { forward_with(formula, op, worker); });
}

void backward(const PointwiseGradient& op, const Worker& worker) {
  with_formula<Floats>(op.activation, [&](auto formula) { backward_with(formula, op, worker); });
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

LAMINA_DISPATCH(Pointwise, forward)
LAMINA_DISPATCH(PointwiseGradient, backward)

}  // namespace lamina::cpu
#endif
