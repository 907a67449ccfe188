// Products of tiles: through a layer in either direction, and for its gradient.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/tiles/products.cpp"
#include <hwy/foreach_target.h>

#include <array>
#include <bit>
#include <utility>

#include "backend/cpu/block-inl.h"
#include "backend/cpu/pack-inl.h"
#include "backend/cpu/tiles/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::tiles::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

/// Calls `use(size, first, pieces)` for runs of equal pieces, at most `Most` long, that cover
/// `count`. The last two pieces share what is left, since a short one would run badly.
template <int Most, class Use>
HWY_INLINE void for_bands(Index count, Use use) {
  if (count <= Most) return use(count, 0, 1);
  const Index whole = count / Most - (count % Most == 0 ? 0 : 1);
  const Index rest = count - whole * Most;
  if (whole > 0) use(Most, 0, whole);
  if (rest == 0) return;
  use(rest - rest / 2, whole * Most, 2 - rest % 2);
  if (rest % 2 != 0) use(rest / 2, count - rest / 2, 1);
}

/// `other` is where the gate is or, for the endings with none, c.
template <Ending End>
HWY_INLINE Floats ended(Floats sum, const float* other) {
  if constexpr (End == Ending::relu) return at_least(sum, 0.0f);
  if constexpr (End == Ending::add) return sum + load(other);
  if constexpr (End == Ending::times_gate) return sum * load(other);
  if constexpr (End == Ending::where_positive) {
    // As integers, since comparing floats would take the multipliers' time.
    const hn::RebindToSigned<FloatTag> ints;
    const auto positive = hn::Gt(hn::BitCast(ints, load(other).raw), hn::Zero(ints));
    return hn::IfThenElseZero(hn::RebindMask(tag, positive), sum.raw);
  }
  return sum;
}

template <int Lines, int Vectors, Ending End>
HWY_INLINE void multiply_block(const Product& op, Index line, Index at) {
  constexpr bool may_have_bias = End == Ending::store || End == Ending::relu;
  if (op.depth < 1) __builtin_unreachable();
  Floats sums[Lines][Vectors];
  for_block<Lines, Vectors>([&](int i, int v) {
    sums[i][v] = may_have_bias ? op.bias.data[(line + i) * op.bias.line_step] : 0;
  });
  add_products<1>(sums, op.a.data + line * op.a.line_step, op.a.line_step, op.a.k_step,
                  op.b.data + at, op.b.stride, op.depth);
  const Tile c = {op.c.line(line) + at, op.c.stride};
  const float* const gate = End == Ending::times_gate ? op.gate + (c.data - op.c.data) : c.data;
  for_block<Lines, Vectors>([&](int i, int v) {
    const Index offset = i * c.stride + v * lanes;
    store(c.data + offset, ended<End>(sums[i][v], gate + offset));
  });
}

/// Takes blocks as wide as fit, then ever narrower ones.
template <int Lines, int Vectors, Ending End>
HWY_INLINE void multiply_along(const Product& op, Index line, Index at) {
  for (; at + Vectors * lanes <= op.length; at += Vectors * lanes)
    multiply_block<Lines, Vectors, End>(op, line, at);
  if constexpr (Vectors > 1) {
    if (at < op.length) multiply_along<Lines, Vectors / 2, End>(op, line, at);
  }
}

template <int Lines, Ending End>
HWY_NOINLINE HWY_FLATTEN void multiply_bands(const Product& shared, Index first, Index bands) {
  // Fewer than eight sums would wait on each other.
  constexpr int vectors = std::max<int>(block_vectors, std::bit_ceil((8U + Lines - 1) / Lines));
  const Product op = shared;  // No store can change a copy.
  for (Index band = 0; band < bands; ++band)
    multiply_along<Lines, vectors, End>(op, first + band * Lines, 0);
}

/// For lines of a vector or two, where setting up the loops above would take longer than they do.
template <int Lines, Ending End>
HWY_FLATTEN void multiply_short_band(const Product& op) {
  op.length > lanes ? multiply_block<Lines, 2, End>(op, 0, 0)
                    : multiply_block<Lines, 1, End>(op, 0, 0);
}

template <int Lines, Ending End>
void multiply_band(const Product& op) {
  multiply_bands<Lines, End>(op, 0, 1);
}

template <Ending End, int... Lines>
void multiply_all(const Product& op) {
  static constexpr std::array kernels = {multiply_bands<Lines + 1, End>...};
  for_bands<block_rows>(op.lines, [&](Index lines, Index first, Index bands) {
    kernels[lines - 1](op, first, bands);
  });
}

template <Ending End, int... Lines>
Bound<Product> bind_ending(const Product& op, std::integer_sequence<int, Lines...> /*each*/) {
  static constexpr std::array single = {multiply_band<Lines + 1, End>...};
  static constexpr std::array brief = {multiply_short_band<Lines + 1, End>...};
  if (op.lines > block_rows) return {op, multiply_all<End, Lines...>};
  return {op, (op.c.stride <= 2 * lanes ? brief : single)[op.lines - 1]};
}

Bound<Product> bind_product(const Product& op) {
  constexpr auto lines = std::make_integer_sequence<int, block_rows>();
  switch (op.ending) {
    case Ending::relu: return bind_ending<Ending::relu>(op, lines);
    case Ending::add: return bind_ending<Ending::add>(op, lines);
    case Ending::times_gate: return bind_ending<Ending::times_gate>(op, lines);
    case Ending::where_positive: return bind_ending<Ending::where_positive>(op, lines);
    case Ending::store: break;
  }
  return bind_ending<Ending::store>(op, lines);
}

constexpr int most_lefts = has_32_registers ? 4 : 3;
constexpr int most_rights = has_32_registers ? 6 : 4;

template <int Lefts, int Rights>
HWY_INLINE void dot_block(const Dots& op, Index first_left, Index first_right) {
  float* const to = op.sums + (first_left * op.rights + first_right) * lanes;
  const Index to_stride = op.rights * lanes;
  const float* left = op.left.line(first_left);
  const float* right = op.right.line(first_right);
  Floats sums[Lefts][Rights];
  for_block<Lefts, Rights>([&](int i, int j) { sums[i][j] = 0.0f; });
  for (const float* end = left + op.length; left != end; left += lanes, right += lanes) {
    for_block<Rights, Lefts>([&](int j, int i) {
      sums[i][j] = hn::MulAdd(load(left + i * op.left.stride).raw,
                              load(right + j * op.right.stride).raw, sums[i][j].raw);
    });
  }
  if (op.adds) {
    for_block<Lefts, Rights>(
        [&](int i, int j) { sums[i][j] = sums[i][j] + load(to + i * to_stride + j * lanes); });
  }
  for_block<Lefts, Rights>(
      [&](int i, int j) { store(to + i * to_stride + j * lanes, sums[i][j]); });
}

template <int Lefts, int Rights>
HWY_NOINLINE HWY_FLATTEN void dot_blocks(const Dots& shared, Index first_left, Index down,
                                         Index first_right, Index across) {
  const Dots op = shared;
  for (Index i = 0; i < down; ++i) {
    for (Index j = 0; j < across; ++j)
      dot_block<Lefts, Rights>(op, first_left + i * Lefts, first_right + j * Rights);
  }
}

template <int... Shape>
constexpr auto dot_kernels(std::integer_sequence<int, Shape...>) {
  return std::array{dot_blocks<Shape / most_rights + 1, Shape % most_rights + 1>...};
}

void dot_all(const Dots& op) {
  static constexpr auto kernels =
      dot_kernels(std::make_integer_sequence<int, most_lefts * most_rights>());
  for_bands<most_lefts>(op.lefts, [&](Index lefts, Index first_left, Index down) {
    for_bands<most_rights>(op.rights, [&](Index rights, Index first_right, Index across) {
      kernels[(lefts - 1) * most_rights + rights - 1](op, first_left, down, first_right, across);
    });
  });
}

/// For lines of one or two vectors, which would not repay setting up blocks.
HWY_FLATTEN void dot_short(const Dots& shared) {
  if (shared.adds) return dot_all(shared);
  const Dots op = shared;
  const bool has_two = op.length > lanes;
  const Index second = has_two ? lanes : 0;
  float* to = op.sums;
  for (Index i = 0; i < op.lefts; ++i) {
    const Floats low = load(op.left.line(i));
    const Floats high = has_two ? load(op.left.line(i) + lanes) : 0.0f;
    const float* right = op.right.data;
#pragma GCC unroll 1
    for (Index j = 0; j < op.rights; ++j, right += op.right.stride, to += lanes)
      store(to, low * load(right) + high * load(right + second));
  }
}

Bound<Dots> bind_dots(const Dots& op) {
  return {op, op.left.stride <= 2 * lanes ? dot_short : dot_all};
}

/// Lane i is the sum of the lanes of vector i.
template <class Tag>
HWY_INLINE hn::Vec<Tag> sums_of_vectors(Tag result, const float* vectors) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    Floats v[4] = {load(vectors), load(vectors + lanes), load(vectors + 2 * lanes),
                   load(vectors + 3 * lanes)};
    return sums_of_four(v);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(result, sums_of_vectors(half, vectors + hn::MaxLanes(half) * lanes),
                       sums_of_vectors(half, vectors));
  }
}

HWY_FLATTEN void sum_lanes(const LaneSums& shared) {
  const LaneSums op = shared;
  for (Index i = 0; i < op.count; i += lanes)
    store(op.totals + i, Floats(sums_of_vectors(tag, op.vectors + i * lanes)) * op.factor);
}

Bound<LaneSums> bind_lane_sums(const LaneSums& op) { return {op, sum_lanes}; }

HWY_FLATTEN void transpose_here(const Transposition op) {
  for (Index unit = 0; unit < op.units; unit += lanes) {
    for (Index row = 0; row < op.rows; row += 4)
      transpose_quads(op.from.line(unit) + row, op.from.stride, op.to.line(row) + unit,
                      op.to.stride);
  }
}

Index lanes_here() { return lanes; }

}  // namespace
}  // namespace lamina::cpu::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu::tiles {

HWY_EXPORT(bind_product);
Bound<Product> bind(const Product& op) { return HWY_DYNAMIC_DISPATCH(bind_product)(op); }

HWY_EXPORT(bind_dots);
Bound<Dots> bind(const Dots& op) { return HWY_DYNAMIC_DISPATCH(bind_dots)(op); }

HWY_EXPORT(bind_lane_sums);
Bound<LaneSums> bind(const LaneSums& op) { return HWY_DYNAMIC_DISPATCH(bind_lane_sums)(op); }

HWY_EXPORT(transpose_here);
void transpose(const Transposition& op) { HWY_DYNAMIC_DISPATCH(transpose_here)(op); }

HWY_EXPORT(lanes_here);
Index lane_count() { return HWY_DYNAMIC_DISPATCH(lanes_here)(); }

}  // namespace lamina::cpu::tiles
#endif
