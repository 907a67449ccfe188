// Dropout's factors, a vector at a time. Highway includes this once per instruction set.

#if defined(LAMINA_PHILOX_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LAMINA_PHILOX_INL
#undef LAMINA_PHILOX_INL
#else
#define LAMINA_PHILOX_INL
#endif

#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {

/// Philox4x32-10 on half a vector of counters at once. Each word has a 64-bit lane to itself, so
/// one multiplication gives both halves of its product; the upper half of a lane is ignored.
class Philox {
 public:
  static constexpr Index chains = 2;  // One alone would wait on its own multiplications.
  static constexpr Index span = 2 * lanes * chains;

  Philox(const DropoutRule& rule, Index step)
      : threshold_(hn::Set(WordTag(), rule.threshold)),
        scale_(rule.scale),
        first_row_(rule.first_row),
        stream_(mask_stream(rule, step)),
        step_(static_cast<std::uint32_t>(step)) {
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

  /// Calls `use(col, factors)` for the next `span` columns from `col`, a vector at a time.
  template <class Use>
  HWY_INLINE void along_row(Index row, Index col, Use use) const {
    const PairTag pairs;
    State states[chains];
    for (Index i = 0; i < chains; ++i)
      states[i] = start(hn::Add(order_, hn::Set(pairs, (col + 2 * lanes * i) / 4)),
                        hn::Set(pairs, first_row_ + row));
    scramble(states);
    for (const auto& [a, b, c, d] : states) {
      use(col, factors(hn::InterleaveLower(pairs, join(a, b), join(c, d))));
      use(col + lanes, factors(hn::InterleaveUpper(pairs, join(a, b), join(c, d))));
      col += 2 * lanes;
    }
  }

  /// The factors of four columns from `col`, a multiple of 4, for a vector of rows from `row`.
  HWY_INLINE void down_columns(Index row, Index col, Floats (&columns)[4]) const {
    const PairTag pairs;
    const Pairs evens =
        hn::Add(hn::ShiftLeft<1>(hn::Iota(pairs, 0)), hn::Set(pairs, first_row_ + row));
    State states[chains] = {start(hn::Set(pairs, col / 4), evens),
                            start(hn::Set(pairs, col / 4), hn::Add(evens, hn::Set(pairs, 1)))};
    scramble(states);
    const auto& [even, odd] = states;
    columns[0] = factors(join(even.a, odd.a));
    columns[1] = factors(join(even.b, odd.b));
    columns[2] = factors(join(even.c, odd.c));
    columns[3] = factors(join(even.d, odd.d));
  }

 private:
  using PairTag = hn::Repartition<std::uint64_t, FloatTag>;
  using WordTag = hn::Repartition<std::uint32_t, FloatTag>;
  using Pairs = hn::Vec<PairTag>;

  struct State {
    Pairs a, b, c, d;
  };

  [[nodiscard]] HWY_INLINE State start(Pairs quads, Pairs rows) const {
    return {quads, rows, hn::Set(PairTag(), stream_), hn::Set(PairTag(), step_)};
  }

  HWY_INLINE void scramble(State (&states)[chains]) const {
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
  }

  [[nodiscard]] HWY_INLINE Floats factors(Pairs words) const {
    return select(hn::RebindMask(tag, hn::Lt(hn::BitCast(WordTag(), words), threshold_)), 0.0f,
                  scale_);
  }

  HWY_INLINE static Pairs times(Pairs x, std::uint32_t factor) {
    return hn::MulEven(hn::BitCast(WordTag(), x), hn::Set(WordTag(), factor));
  }

  HWY_INLINE static Pairs join(Pairs low, Pairs high) {
    return hn::Or(hn::And(low, hn::Set(PairTag(), 0xFFFFFFFFU)), hn::ShiftLeft<32>(high));
  }

  Pairs keys_[10][2];
  Pairs order_;
  hn::Vec<WordTag> threshold_;
  Floats scale_;
  std::uint32_t first_row_;
  std::uint32_t stream_;
  std::uint32_t step_;
};

}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
