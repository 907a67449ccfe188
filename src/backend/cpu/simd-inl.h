// What every CPU kernel is written with: a vector of floats that reads like a float, the shared
// formulas on it, and access to views. Highway includes this once per instruction set.

#if defined(LAMINA_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LAMINA_SIMD_INL
#undef LAMINA_SIMD_INL
#else
#define LAMINA_SIMD_INL
#endif

#include <hwy/highway.h>

// Must follow highway.h.
#include <hwy/contrib/math/math-inl.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "backend/cpu/kernels.h"

#define LAMINA_FORMULA HWY_INLINE

/// Defines cpu::run for an op, as the best compiled version of a kernel.
#define LAMINA_DISPATCH(OpType, kernel) \
  HWY_EXPORT(kernel);                   \
  void run(const OpType& op, const Worker& worker) { HWY_DYNAMIC_DISPATCH(kernel)(op, worker); }

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
inline constexpr FloatTag tag;
inline constexpr Index lanes = hn::MaxLanes(tag);
static_assert(lanes >= 4 && vector_padding % lanes == 0);

using Lanes = hn::Mask<FloatTag>;

struct Floats {
  hn::Vec<FloatTag> raw;

  // NOLINTBEGIN(google-explicit-constructor): formulas mix vectors and constants freely.
  Floats() = default;
  HWY_INLINE Floats(float value) : raw(hn::Set(tag, value)) {}
  HWY_INLINE Floats(hn::Vec<FloatTag> vector) : raw(vector) {}
  // NOLINTEND(google-explicit-constructor)
};

HWY_INLINE Floats operator+(Floats a, Floats b) { return hn::Add(a.raw, b.raw); }
HWY_INLINE Floats operator-(Floats a, Floats b) { return hn::Sub(a.raw, b.raw); }
HWY_INLINE Floats operator*(Floats a, Floats b) { return hn::Mul(a.raw, b.raw); }
HWY_INLINE Floats operator/(Floats a, Floats b) { return hn::Div(a.raw, b.raw); }
HWY_INLINE Floats operator-(Floats a) { return hn::Neg(a.raw); }
HWY_INLINE Lanes operator<(Floats a, Floats b) { return hn::Lt(a.raw, b.raw); }
HWY_INLINE Lanes operator<=(Floats a, Floats b) { return hn::Le(a.raw, b.raw); }
HWY_INLINE Lanes operator>(Floats a, Floats b) { return hn::Gt(a.raw, b.raw); }
HWY_INLINE Lanes operator>=(Floats a, Floats b) { return hn::Ge(a.raw, b.raw); }
HWY_INLINE Lanes operator==(Floats a, Floats b) { return hn::Eq(a.raw, b.raw); }

HWY_INLINE Floats select(Lanes where, Floats a, Floats b) {
  return hn::IfThenElse(where, a.raw, b.raw);
}
HWY_INLINE Floats abs(Floats x) { return hn::Abs(x.raw); }
HWY_INLINE Floats sqrt(Floats x) { return hn::Sqrt(x.raw); }
HWY_INLINE Floats max(Floats a, Floats b) { return hn::Max(a.raw, b.raw); }
HWY_INLINE Floats min(Floats a, Floats b) { return hn::Min(a.raw, b.raw); }

/// Unlike max, it keeps a NaN.
HWY_INLINE Floats at_least(Floats x, Floats floor) {
  // x86's instruction gives its second operand where either is a NaN.
  return HWY_ARCH_X86 ? max(floor, x) : select(x < floor, floor, x);
}

/// exp(x) as scale (1 + excess), for x of at most 0. Unlike Highway's functions, those built on
/// this share their work where a formula wants several, and cover only the range that it needs.
struct Power {
  Floats scale;
  Floats excess;

  HWY_INLINE explicit Power(Floats x) {
    // Adding this leaves an exponent, with its bias, in the lowest bits. At -88 it is that of 0.
    constexpr float rounder = 0x1.8p23f + 127;
    x = at_least(x, -88.0f);
    const Floats rounded = x * std::numbers::log2e_v<float> + rounder;
    const Floats r = x - (rounded - rounder) * std::numbers::ln2_v<float>;
    const hn::RebindToUnsigned<FloatTag> words;
    scale = hn::BitCast(tag, hn::ShiftLeft<23>(hn::BitCast(words, rounded.raw)));
    // The minimax polynomial for expm1 on ±ln 2 / 2, with a relative error of 1.4e-8.
    const Floats r2 = r * r;
    excess = r + r2 * (0.49999997f + 0.166665435f * r +
                       r2 * (0.0416672006f + 0.00836654101f * r + 0.00138825236f * r2));
  }
};

HWY_INLINE Floats exp(Floats x) {
  const Power power(x);
  return hn::MulAdd(power.scale.raw, power.excess.raw, power.scale.raw);
}

HWY_INLINE Floats expm1(Floats x) {
  const Power power(x);
  return hn::MulAdd(power.scale.raw, power.excess.raw, (power.scale - 1.0f).raw);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats exponent = -abs(2.0f * x);
  return hn::CopySign((expm1(exponent) * (1.0f / (1.0f + exp(exponent)))).raw, x.raw);
}

/// As 2 atanh(x / (2 + x)), by the minimax polynomial for x in [0, 1]: relative error 5e-9.
HWY_INLINE Floats log1p(Floats x) {
  const Floats s = x / (2.0f + x);
  const Floats z = s * s;
  return s *
         (2.0f + z * (0.666664183f + z * (0.400215298f + z * (0.280017734f + z * 0.280121535f))));
}

// Highway's functions may turn a NaN into a number.
HWY_INLINE Floats unless_nan(Floats x, Floats result) {
  return select(hn::IsNaN(x.raw), x, result);
}
HWY_INLINE Floats log(Floats x) { return unless_nan(x, hn::Log(tag, x.raw)); }
/// Far out, where neighbouring floats are whole turns apart, their polynomials also run away.
HWY_INLINE Floats wave(Floats x, Floats result) {
  return unless_nan(x * 0.0f, select(abs(result) <= 1.000001f, result, 0.0f));
}
HWY_INLINE Floats sin(Floats x) { return wave(x, hn::Sin(tag, x.raw)); }
HWY_INLINE Floats cos(Floats x) { return wave(x, hn::Cos(tag, x.raw)); }

HWY_INLINE float sum_of(Floats x) { return hn::GetLane(hn::SumOfLanes(tag, x.raw)); }
HWY_INLINE float max_of(Floats x) { return hn::GetLane(hn::MaxOfLanes(tag, x.raw)); }
HWY_INLINE float min_of(Floats x) { return hn::GetLane(hn::MinOfLanes(tag, x.raw)); }

/// The column of each lane.
HWY_INLINE Floats columns_from(Index col) {
  return Floats(hn::Iota(tag, 0)) + static_cast<float>(col);
}

/// The first column of a vector that ends within its row, so that nothing need check it.
enum InnerColumn : Index {};

/// Calls `use(col)` for each vector of a row, with an InnerColumn for all but a partial last one.
template <class Use>
HWY_INLINE void for_vectors(Index cols, Use use) {
  Index col = 0;
  for (; col + lanes <= cols; col += lanes) use(InnerColumn{col});
  if (col < cols) use(col);
}

/// x in the lanes that lie before column `cols`, and `padding` in the rest.
HWY_INLINE Floats within(Index cols, Index col, Floats x, Floats padding = 0.0f) {
  return col + lanes <= cols ? x : select(hn::FirstN(tag, cols - col), x, padding);
}
HWY_INLINE Floats within(Index, InnerColumn, Floats x, Floats = 0.0f) { return x; }

// In the order in which they build on each other.
// clang-format off
#include "formulas/activations.inc"
#include "formulas/losses.inc"
#include "formulas/statistics.inc"
#include "formulas/update.inc"
// clang-format on

HWY_INLINE Floats load(const float* values) { return hn::LoadU(tag, values); }
HWY_INLINE void store(float* values, Floats x) { hn::StoreU(x.raw, tag, values); }

/// From a vector that may be absent.
HWY_INLINE Floats load_or(const float* vector, Index col, float otherwise) {
  return vector != nullptr ? load(vector + col) : Floats(otherwise);
}

/// One row of a view. Its last vector goes through a copy where the row has no padding.
class Row {
 public:
  HWY_INLINE Row(const View& view, Index row)
      : Row(view ? static_cast<float*>(view.data) + row * view.stride : nullptr, view.reach) {}
  HWY_INLINE Row(const float* data, Index reach) : data_(const_cast<float*>(data)), reach_(reach) {}

  HWY_INLINE explicit operator bool() const { return data_ != nullptr; }
  [[nodiscard]] HWY_INLINE float first() const { return *data_; }

  HWY_INLINE Floats operator[](InnerColumn col) const { return load(data_ + col); }
  HWY_INLINE void set(InnerColumn col, Floats x) const { store(data_ + col, x); }

  HWY_INLINE Floats operator[](Index col) const {
    if (HWY_LIKELY(col + lanes <= reach_)) return load(data_ + col);
    float tail[lanes] = {};
    copy_tail(data_ + col, tail, reach_ - col);
    return load(tail);
  }

  HWY_INLINE void set(Index col, Floats x) const {
    if (HWY_LIKELY(col + lanes <= reach_)) return store(data_ + col, x);
    float tail[lanes];
    store(tail, x);
    copy_tail(tail, data_ + col, reach_ - col);
  }

 private:
  // By powers of two, because a call to memcpy would cost the caller all its vector registers.
  HWY_INLINE static void copy_tail(const float* from, float* to, Index count) {
#pragma GCC unroll 4
    for (Index run = lanes / 2; run > 0; run /= 2) {
      const Index done = count & -(2 * run);
      if ((count & run) != 0) std::memcpy(to + done, from + done, run * sizeof(float));
    }
  }

  float* data_;
  Index reach_;
};

}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
