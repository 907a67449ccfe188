// Copies that lay a product's operands out for its kernels. Highway includes this once per
// instruction set.

#if defined(LAMINA_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LAMINA_PACK_INL
#undef LAMINA_PACK_INL
#else
#define LAMINA_PACK_INL
#endif

#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {

/// A vector made of the four floats at each of `at(first)`, `at(first + 4)` and so on.
template <class Tag, class At>
HWY_INLINE hn::Vec<Tag> load_quads(Tag vector, At at, Index first) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(vector, at(first));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(vector, load_quads(half, at, first + hn::MaxLanes(half)),
                       load_quads(half, at, first));
  }
}

/// Transposes each square of four by four that the vectors make together.
HWY_INLINE void transpose_squares(Floats (&v)[4]) {
  const hn::Repartition<std::uint64_t, FloatTag> pairs;
  const auto low01 = hn::BitCast(pairs, hn::InterleaveLower(tag, v[0].raw, v[1].raw));
  const auto low23 = hn::BitCast(pairs, hn::InterleaveLower(tag, v[2].raw, v[3].raw));
  const auto high01 = hn::BitCast(pairs, hn::InterleaveUpper(tag, v[0].raw, v[1].raw));
  const auto high23 = hn::BitCast(pairs, hn::InterleaveUpper(tag, v[2].raw, v[3].raw));
  v[0] = hn::BitCast(tag, hn::InterleaveLower(pairs, low01, low23));
  v[1] = hn::BitCast(tag, hn::InterleaveUpper(pairs, low01, low23));
  v[2] = hn::BitCast(tag, hn::InterleaveLower(pairs, high01, high23));
  v[3] = hn::BitCast(tag, hn::InterleaveUpper(pairs, high01, high23));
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

/// A quad of the sums of each vector's lanes. It spoils the vectors.
HWY_INLINE auto sums_of_four(Floats (&v)[4]) {
  transpose_squares(v);
  return fold_to_quad(tag, ((v[0] + v[1]) + (v[2] + v[3])).raw);
}

/// Calls `use(i, column)` for four columns of `lanes` rows, which start at `at(row)`.
template <class At, class Use>
HWY_INLINE void for_four_columns(At at, Use use) {
  Floats columns[4] = {load_quads(tag, at, 0), load_quads(tag, at, 1), load_quads(tag, at, 2),
                       load_quads(tag, at, 3)};
  transpose_squares(columns);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) use(i, columns[i]);
}

/// Turns four columns of `lanes` rows into four vectors.
HWY_INLINE void transpose_quads(const float* from, Index stride, float* to, Index to_stride) {
  for_four_columns([&](Index row) { return from + row * stride; },
                   [&](int i, Floats column) { store(to + i * to_stride, column); });
}

HWY_FLATTEN inline void pack_plain(const View matrix, Range rows, Range cols, float* to) {
  const float* from =
      static_cast<const float*>(matrix.data) + rows.begin * matrix.stride + cols.begin;
  const Index whole = cols.size() / lanes * lanes;
  const Index width = round_up(cols.size(), lanes);
  for (Index row = 0; row < rows.size(); ++row, from += matrix.stride, to += width) {
    // In pairs, or the compiler would make each short row a call to memcpy.
    Index col = 0;
    for (; col + 2 * lanes <= whole; col += 2 * lanes) {
      const Floats first = load(from + col);
      const Floats second = load(from + col + lanes);
      store(to + col, first);
      store(to + col + lanes, second);
    }
    const Row values(from, matrix.reach - cols.begin);
    for (; col < width; col += lanes) store(to + col, within(cols.size(), col, values[col]));
  }
}

HWY_FLATTEN inline void pack_transposed(const View matrix, Range rows, Range cols, float* panel) {
  const Index width = round_up(cols.size(), lanes);
  for (Index col = cols.begin; col < cols.end; col += lanes) {
    const float* from = static_cast<const float*>(matrix.data) + col * matrix.stride + rows.begin;
    float* to = panel + (col - cols.begin);
    const Index count = std::min(lanes, cols.end - col);
    Index k = 0;
    for (; count == lanes && k + 4 <= rows.size(); k += 4) {
      transpose_quads(from + k, matrix.stride, to + k * width, width);
    }
    for (Index rest = k; rest < rows.size(); ++rest) store(to + rest * width, 0.0f);
    for (Index i = 0; i < count; ++i) {
      for (Index rest = k; rest < rows.size(); ++rest)
        to[rest * width + i] = from[i * matrix.stride + rest];
    }
  }
}

/// Copies part of a matrix, which may be stored transposed, into dense rows that are padded with
/// zeros to whole vectors.
HWY_INLINE void pack(const View& matrix, bool transposed, Range rows, Range cols, float* to) {
  (transposed ? pack_transposed : pack_plain)(matrix, rows, cols, to);
}

}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
