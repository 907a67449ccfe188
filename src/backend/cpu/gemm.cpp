// Matrix products with a register-blocked kernel, for those too small to repay a call to oneDNN.
//
// Each worker takes a block of c. It copies a few columns of b into panels that the kernel reads in
// order, then passes all its rows of a over them, a tile at a time. a is read in place unless it is
// transposed.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/gemm.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "backend/cpu/gemm_blocks.h"
#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

// 6 x 2 accumulators and their operands fill 16 registers, and 6 x 4 fill 32.
constexpr int tile_rows = 6;
constexpr int tile_vectors = lanes == 16 || !HWY_ARCH_X86 ? 4 : 2;
constexpr Index panel_cols = tile_vectors * lanes;
static_assert(widest_panel % panel_cols == 0);

struct Tile {
  const float* a;
  Index a_stride;  ///< Unused where a is packed.
  const float* panel;
  Index depth;
  float* c;
  Index c_stride;
  bool accumulates;
};

template <int Rows, int Vectors, bool Packed>
HWY_NOINLINE void multiply_tile(const Tile& tile) {
  hn::Vec<FloatTag> sums[Rows][Vectors];
  const float* a[Rows];
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
    a[row] = tile.a + row * (Packed ? 1 : tile.a_stride);
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      sums[row][v] = hn::Zero(tag);
      __builtin_prefetch(tile.c + row * tile.c_stride + v * lanes, 1);
    }
  }

  const float* b = tile.panel;
  const Index depth = tile.depth;
#pragma GCC unroll 4
  for (Index k = 0; k < depth; ++k, b += Vectors * lanes) {
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const auto factor = hn::Set(tag, a[row][Packed ? k * Rows : k]);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        sums[row][v] = hn::MulAdd(factor, hn::Load(tag, b + v * lanes), sums[row][v]);
      }
    }
  }

  float* const c = tile.c;
  const Index c_stride = tile.c_stride;
  const bool accumulates = tile.accumulates;
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      float* to = c + row * c_stride + v * lanes;
      store(to, accumulates ? load(to) + sums[row][v] : sums[row][v]);
    }
  }
}

using TileKernel = void (*)(const Tile&);

template <bool Packed, int... Shape>
TileKernel tile_kernel(Index rows, Index vectors, std::integer_sequence<int, Shape...>) {
  static constexpr TileKernel kernels[] = {
      multiply_tile<Shape / tile_vectors + 1, Shape % tile_vectors + 1, Packed>...};
  return kernels[(rows - 1) * tile_vectors + vectors - 1];
}

TileKernel tile_kernel(Index rows, Index cols, bool packed) {
  constexpr auto shapes = std::make_integer_sequence<int, tile_rows * tile_vectors>();
  const Index vectors = ceil_div(cols, lanes);
  return packed ? tile_kernel<true>(rows, vectors, shapes)
                : tile_kernel<false>(rows, vectors, shapes);
}

/// For a tile whose last vector would pass the end of c's rows.
void multiply_edge(TileKernel kernel, Tile tile, Index rows, Index cols) {
  float sums[tile_rows][panel_cols];
  kernel({tile.a, tile.a_stride, tile.panel, tile.depth, sums[0], panel_cols, false});
  for (Index row = 0; row < rows; ++row) {
    const Row c(tile.c + row * tile.c_stride, cols);
    for (Index col = 0; col < cols; col += lanes) {
      c.set(col, tile.accumulates ? c[col] + load(sums[row] + col) : load(sums[row] + col));
    }
  }
}

/// A vector made of four floats from each of rows 0, 4, 8 and so on.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag vector, const float* first, Index stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(vector, first);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(vector, load_quads(half, first + hn::MaxLanes(half) * stride, stride),
                       load_quads(half, first, stride));
  }
}

/// Turns four columns of `lanes` rows into four vectors.
HWY_INLINE void transpose_quads(const float* from, Index stride, float* to, Index to_stride) {
  const hn::Repartition<std::uint64_t, FloatTag> pairs;
  const auto row0 = load_quads(tag, from, stride);
  const auto row1 = load_quads(tag, from + stride, stride);
  const auto row2 = load_quads(tag, from + 2 * stride, stride);
  const auto row3 = load_quads(tag, from + 3 * stride, stride);
  const auto low01 = hn::BitCast(pairs, hn::InterleaveLower(tag, row0, row1));
  const auto low23 = hn::BitCast(pairs, hn::InterleaveLower(tag, row2, row3));
  const auto high01 = hn::BitCast(pairs, hn::InterleaveUpper(tag, row0, row1));
  const auto high23 = hn::BitCast(pairs, hn::InterleaveUpper(tag, row2, row3));
  store(to, hn::BitCast(tag, hn::InterleaveLower(pairs, low01, low23)));
  store(to + to_stride, hn::BitCast(tag, hn::InterleaveUpper(pairs, low01, low23)));
  store(to + 2 * to_stride, hn::BitCast(tag, hn::InterleaveLower(pairs, high01, high23)));
  store(to + 3 * to_stride, hn::BitCast(tag, hn::InterleaveUpper(pairs, high01, high23)));
}

/// Copies up to panel_cols columns of b, padded with zeros to whole vectors, one k after another.
HWY_FLATTEN void pack_panel(const View b, Range cols, Range depth, float* to) {
  const float* from = static_cast<const float*>(b.data) + depth.begin * b.stride + cols.begin;
  const Index width = round_up(cols.size(), lanes);
  for (Index k = 0; k < depth.size(); ++k, from += b.stride, to += width) {
    if (cols.size() == panel_cols) {
      for (Index v = 0; v < panel_cols; v += lanes) store(to + v, load(from + v));
    } else {
      for (Index v = 0; v < width; v += lanes) store(to + v, Row(from, cols.size())[v]);
    }
  }
}

/// The same where b is stored transposed.
HWY_FLATTEN void pack_transposed_panel(const View b, Range cols, Range depth, float* panel) {
  const Index width = round_up(cols.size(), lanes);
  for (Index col = cols.begin; col < cols.end; col += lanes) {
    const float* from = static_cast<const float*>(b.data) + col * b.stride + depth.begin;
    float* to = panel + (col - cols.begin);
    const Index count = std::min(lanes, cols.end - col);
    Index k = 0;
    for (; count == lanes && k + 4 <= depth.size(); k += 4) {
      transpose_quads(from + k, b.stride, to + k * width, width);
    }
    for (Index rest = k; rest < depth.size(); ++rest) store(to + rest * width, 0.0f);
    for (Index i = 0; i < count; ++i) {
      for (Index rest = k; rest < depth.size(); ++rest)
        to[rest * width + i] = from[i * b.stride + rest];
    }
  }
}

/// Copies one tile's rows of a transposed a, one k after another.
HWY_FLATTEN void pack_tile(const View a, Range rows, Range depth, float* to) {
  constexpr Index run = 8;  // One move. Each overwrites the surplus of the one before.
  static_assert(tile_rows <= run && run <= vector_padding);
  const float* from = static_cast<const float*>(a.data) + depth.begin * a.stride + rows.begin;
  const bool has_room = rows.begin + run <= a.reach;
  for (Index k = 0; k < depth.size(); ++k, from += a.stride, to += rows.size()) {
    if (has_room) {
      std::memcpy(to, from, run * sizeof(float));
    } else {
      for (Index i = 0; i < tile_rows; ++i) to[i] = from[std::min(i, rows.size() - 1)];
    }
  }
}

/// Calls `use` with each of the fewest pieces, at most `most` long, that cover a range. They are
/// near equal, since a short one would run badly.
template <class Use>
HWY_INLINE void for_pieces(Range range, Index most, Use use) {
  const Index pieces = ceil_div(range.size(), most);
  for (Index i = 0, begin = range.begin; i < pieces; ++i) {
    const Index size = range.size() / pieces + (i < range.size() % pieces ? 1 : 0);
    use(Range{begin, begin + size});
    begin += size;
  }
}

/// Calls `use` with each panel's columns.
template <class Use>
HWY_INLINE void for_panels(Range cols, Index width, Use use) {
  for (Index col = cols.begin; col < cols.end; col += width)
    use(Range{col, std::min(col + width, cols.end)});
}

/// Adds the terms in `depth` to a block of c.
HWY_FLATTEN void multiply_block(const Gemm op, Block block, Range depth, const Worker& worker) {
  float* const panels = worker.scratch();
  float* const packed_a = panels + panel_floats(op);
  const auto a_for = [&](Range rows) {
    return op.transpose_a ? packed_a + (rows.begin - block.rows.begin) * depth.size()
                          : static_cast<float*>(op.a.data) + rows.begin * op.a.stride + depth.begin;
  };
  if (op.transpose_a) {
    for_pieces(block.rows, tile_rows,
               [&](Range rows) { pack_tile(op.a, rows, depth, a_for(rows)); });
  }

  const Index group_cols =
      std::max<Index>(group_floats / (panel_cols * depth.size()), 1) * panel_cols;
  for_panels(block.cols, group_cols, [&](Range group) {
    const auto panel_for = [&](Range cols) {
      return panels + (cols.begin - group.begin) * depth.size();
    };
    for_panels(group, panel_cols, [&](Range cols) {
      (op.transpose_b ? pack_transposed_panel : pack_panel)(op.b, cols, depth, panel_for(cols));
    });
    for_pieces(block.rows, tile_rows, [&](Range rows) {
      for_panels(group, panel_cols, [&](Range cols) {
        const TileKernel kernel = tile_kernel(rows.size(), cols.size(), op.transpose_a);
        const Tile tile = {a_for(rows),
                           op.a.stride,
                           panel_for(cols),
                           depth.size(),
                           static_cast<float*>(op.c.data) + rows.begin * op.c.stride + cols.begin,
                           op.c.stride,
                           depth.begin > 0};
        if (cols.begin + round_up(cols.size(), lanes) <= op.c.reach) {
          kernel(tile);
        } else {
          multiply_edge(kernel, tile, rows.size(), cols.size());
        }
      });
    });
  });
}

void multiply(const Gemm& op, const Worker& worker) {
  const Block block = block_for(op, worker.index(), worker.count(), lanes);
  if (block.cols.size() == 0) return;
  for_pieces({0, op.depth()}, most_depth(op), [&](Range depth) {
    for_pieces(block.rows, most_rows(op),
               [&](Range rows) { multiply_block(op, {rows, block.cols}, depth, worker); });
  });
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

LAMINA_DISPATCH(Gemm, multiply)

}  // namespace lamina::cpu
#endif
