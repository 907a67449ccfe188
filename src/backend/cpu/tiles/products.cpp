// Products of tiles: through a layer in either direction, and for its gradient.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/tiles/products.cpp"
#include <hwy/foreach_target.h>

#include <array>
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

template <int Lines, int Vectors>
HWY_INLINE void multiply_block(const Product& op, Index line, Index at) {
  Floats sums[Lines][Vectors];
  if (op.bias.data == nullptr) {
    for_block<Lines, Vectors>([&](int i, int v) { sums[i][v] = 0.0f; });
  } else {
    const float* bias = op.bias.data + line * op.bias.line_step;
    for_block<Lines, Vectors>([&](int i, int v) { sums[i][v] = bias[i * op.bias.line_step]; });
  }
  add_products<1>(sums, op.a.data + line * op.a.line_step, op.a.line_step, op.a.k_step,
                  op.b.data + at, op.b.stride, op.depth);

  const Index stride = op.c.stride;
  float* const c = op.c.line(line) + at;
  const auto end_with = [&](auto result) {
    for_block<Lines, Vectors>([&](int i, int v) {
      const Index offset = i * stride + v * lanes;
      store(c + offset, result(sums[i][v], offset));
    });
  };
  switch (op.ending) {
    case Ending::store: return end_with([](Floats sum, Index) { return sum; });
    case Ending::relu: return end_with([](Floats sum, Index) { return positive_part(sum); });
    case Ending::add: return end_with([&](Floats sum, Index i) { return sum + load(c + i); });
    case Ending::times_gate: {
      const float* gate = op.gate + (c - op.c.data);
      return end_with([&](Floats sum, Index i) { return sum * load(gate + i); });
    }
    case Ending::where_positive:
      return end_with([&](Floats sum, Index i) { return select(load(c + i) <= 0.0f, 0.0f, sum); });
  }
}

/// Takes blocks as wide as fit, then ever narrower ones.
template <int Lines, int Vectors>
HWY_INLINE void multiply_along(const Product& op, Index line, Index at) {
  for (; at + Vectors * lanes <= op.length; at += Vectors * lanes)
    multiply_block<Lines, Vectors>(op, line, at);
  if constexpr (Vectors > 1) {
    if (at < op.length) multiply_along<Lines, Vectors / 2>(op, line, at);
  }
}

template <int Lines>
HWY_NOINLINE HWY_FLATTEN void multiply_bands(const Product& HWY_RESTRICT op, Index first,
                                             Index bands) {
  // Fewer than eight sums would wait on each other.
  constexpr int vectors = Lines == 1 ? 8 : Lines <= 3 ? 4 : block_vectors;
  for (Index band = 0; band < bands; ++band)
    multiply_along<Lines, vectors>(op, first + band * Lines, 0);
}

void multiply_here(const Product& op) {
  static constexpr std::array kernels = {multiply_bands<1>, multiply_bands<2>, multiply_bands<3>,
                                         multiply_bands<4>, multiply_bands<5>, multiply_bands<6>};
  for_bands<block_rows>(op.lines, [&](Index lines, Index first, Index bands) {
    kernels[lines - 1](op, first, bands);
  });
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
HWY_NOINLINE HWY_FLATTEN void dot_blocks(const Dots& HWY_RESTRICT op, Index first_left, Index down,
                                         Index first_right, Index across) {
  for (Index i = 0; i < down; ++i) {
    for (Index j = 0; j < across; ++j)
      dot_block<Lefts, Rights>(op, first_left + i * Lefts, first_right + j * Rights);
  }
}

template <int... Shape>
constexpr auto dot_kernels(std::integer_sequence<int, Shape...>) {
  return std::array{dot_blocks<Shape / most_rights + 1, Shape % most_rights + 1>...};
}

void multiply_lines_here(const Dots& op) {
  static constexpr auto kernels =
      dot_kernels(std::make_integer_sequence<int, most_lefts * most_rights>());
  for_bands<most_lefts>(op.lefts, [&](Index lefts, Index first_left, Index down) {
    for_bands<most_rights>(op.rights, [&](Index rights, Index first_right, Index across) {
      kernels[(lefts - 1) * most_rights + rights - 1](op, first_left, down, first_right, across);
    });
  });
}

/// The sum of a vector's quads.
template <class Tag>
HWY_INLINE auto fold_to_quad(Tag /*vector*/, hn::Vec<Tag> x) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return x;
  } else {
    const hn::Half<Tag> half;
    return fold_to_quad(half, hn::Add(hn::LowerHalf(half, x), hn::UpperHalf(half, x)));
  }
}

/// Lane i is the sum of the lanes of vector i.
template <class Tag>
HWY_INLINE hn::Vec<Tag> sums_of_vectors(Tag result, const float* vectors) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    Floats v[4] = {load(vectors), load(vectors + lanes), load(vectors + 2 * lanes),
                   load(vectors + 3 * lanes)};
    transpose_squares(v);
    return fold_to_quad(tag, ((v[0] + v[1]) + (v[2] + v[3])).raw);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(result, sums_of_vectors(half, vectors + hn::MaxLanes(half) * lanes),
                       sums_of_vectors(half, vectors));
  }
}

HWY_FLATTEN void sum_lanes_here(const LaneSums& HWY_RESTRICT op) {
  for (Index i = 0; i < op.count; i += lanes)
    store(op.totals + i, Floats(sums_of_vectors(tag, op.vectors + i * lanes)) * op.factor);
}

HWY_FLATTEN void transpose_here(const Transposition& HWY_RESTRICT op) {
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

LAMINA_BEST(void, multiply, Product)
LAMINA_BEST(void, multiply_lines, Dots)
LAMINA_BEST(void, sum_lanes, LaneSums)
LAMINA_BEST(void, transpose, Transposition)

HWY_EXPORT(lanes_here);
Index lane_count() { return HWY_DYNAMIC_DISPATCH(lanes_here)(); }

}  // namespace lamina::cpu::tiles
#endif
