// Matrix products with a register-blocked kernel.
//
// Each worker takes a block of c. It copies a block of b, sized for its L2 cache, into panels that
// the kernel reads in order, then passes a few rows of a at a time over all the panels. Those rows
// stay in L1, and are read in place unless a is transposed.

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
static_assert(widest_panel % panel_cols == 0 && tile_rows <= packed_rows);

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
      const auto factor = hn::Set(tag, a[row][Packed ? k * packed_rows : k]);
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

/// A block of b as panels: each holds up to panel_cols columns, rounded up to whole vectors with
/// zeros, for one k after another.
struct Panels {
  float* data;
  Range cols;
  Range depth;

  [[nodiscard]] HWY_INLINE float* at(Index col) const {
    const Index offset = col - cols.begin;
    return data + offset / panel_cols * panel_cols * depth.size() + offset % panel_cols;
  }
  [[nodiscard]] HWY_INLINE Index width_at(Index col) const {
    const Index start = col - (col - cols.begin) % panel_cols;
    return std::min(panel_cols, round_up(cols.end - start, lanes));
  }
};

HWY_FLATTEN void pack_plain(const View b, const Panels panels) {
  const Index whole = panels.cols.size() / panel_cols * panel_cols;
  const Index last_width = round_up(panels.cols.size() - whole, lanes);
  const Index depth = panels.depth.size();
  for (Index k = 0; k < depth; ++k) {
    const float* from =
        static_cast<const float*>(b.data) + (panels.depth.begin + k) * b.stride + panels.cols.begin;
    for (Index col = 0; col < whole; col += panel_cols) {
      float* to = panels.data + col * depth + k * panel_cols;
      for (Index v = 0; v < panel_cols; v += lanes) store(to + v, load(from + col + v));
    }
    const Row last(from + whole, panels.cols.size() - whole);
    for (Index v = 0; v < last_width; v += lanes) {
      store(panels.data + whole * depth + k * last_width + v, last[v]);
    }
  }
}

HWY_FLATTEN void pack_transposed(const View b, const Panels panels) {
  const Index depth = panels.depth.size();
  for (Index col = panels.cols.begin; col < panels.cols.end; col += lanes) {
    const float* from = static_cast<const float*>(b.data) + col * b.stride + panels.depth.begin;
    float* to = panels.at(col);
    const Index width = panels.width_at(col);
    const Index count = std::min(lanes, panels.cols.end - col);
    Index k = 0;
    for (; count == lanes && k + 4 <= depth; k += 4) {
      transpose_quads(from + k, b.stride, to + k * width, width);
    }
    for (; k < depth; ++k) {
      store(to + k * width, 0.0f);
      for (Index i = 0; i < count; ++i) to[k * width + i] = from[i * b.stride + k];
    }
  }
}

/// Copies a few columns of a, so that each k's lie together.
HWY_FLATTEN void pack_columns(const View a, Range cols, Range depth, float* to) {
  const bool has_room = cols.begin + packed_rows <= a.reach;
  const float* from = static_cast<const float*>(a.data) + depth.begin * a.stride + cols.begin;
  for (Index k = 0; k < depth.size(); ++k, from += a.stride, to += packed_rows) {
    if (has_room) {
      std::memcpy(to, from, packed_rows * sizeof(float));
    } else {
      for (Index i = 0; i < tile_rows; ++i) to[i] = from[std::min(i, cols.size() - 1)];
    }
  }
}

void multiply_rows(const Gemm& op, Range rows, const Panels& panels, float* packed_a) {
  Tile tile = {packed_a,    op.a.stride,           nullptr, panels.depth.size(), nullptr,
               op.c.stride, panels.depth.begin > 0};
  if (op.transpose_a) {
    pack_columns(op.a, rows, panels.depth, packed_a);
  } else {
    tile.a = static_cast<const float*>(op.a.data) + rows.begin * op.a.stride + panels.depth.begin;
  }
  for (Index col = panels.cols.begin; col < panels.cols.end; col += panel_cols) {
    const Index cols = std::min(panel_cols, panels.cols.end - col);
    const TileKernel kernel = tile_kernel(rows.size(), cols, op.transpose_a);
    tile.panel = panels.at(col);
    tile.c = static_cast<float*>(op.c.data) + rows.begin * op.c.stride + col;
    if (col + round_up(cols, lanes) <= op.c.reach) {
      kernel(tile);
    } else {
      multiply_edge(kernel, tile, rows.size(), cols);
    }
  }
}

/// Calls `use` with each of the fewest near-equal pieces of a range that are at most `most` long.
template <class Use>
HWY_INLINE void for_pieces(Range range, Index most, Index grain, Use use) {
  const Index pieces = ceil_div(range.size(), most);
  for (Index i = 0; i < pieces; ++i) {
    const Range piece = part_of(range.size(), i, pieces, grain);
    use(Range{range.begin + piece.begin, range.begin + piece.end});
  }
}

void multiply(const Gemm& op, const Worker& worker) {
  const Block block = block_for(op, worker.index(), worker.count(), lanes);
  if (block.rows.size() == 0) return;
  float* const scratch = worker.scratch();
  float* const packed_a =
      scratch + scratch_floats(op) - std::min(op.depth(), most_depth) * packed_rows;

  for_pieces({0, op.depth()}, most_depth, 4, [&](Range depth) {
    const Index most_cols = block_floats / depth.size() / panel_cols * panel_cols;
    for_pieces(block.cols, most_cols, panel_cols, [&](Range cols) {
      const Panels panels = {scratch, cols, depth};
      if (op.transpose_b) {
        pack_transposed(op.b, panels);
      } else {
        pack_plain(op.b, panels);
      }
      for_pieces(block.rows, tile_rows, 1,
                 [&](Range rows) { multiply_rows(op, rows, panels, packed_a); });
    });
  });
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

LAMINA_DISPATCH(Gemm, multiply)

Index scratch_floats(const Gemm& op) {
  const Index depth = std::min(op.depth(), most_depth);
  return std::min(block_floats, depth * round_up(op.c.cols, widest_panel)) + depth * packed_rows;
}

}  // namespace lamina::cpu
#endif
