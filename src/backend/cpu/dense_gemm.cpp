// Matrix products with a register-blocked kernel, for those too small to repay a call to oneDNN.
//
// It copies a few columns of b into panels that the kernel reads in
// order, then passes all its rows of a over them, a tile at a time. a is read in place unless it is
// transposed.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/dense_gemm.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "backend/cpu/block-inl.h"
#include "backend/cpu/gemm.h"
#include "backend/cpu/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

constexpr Index panel_cols = block_vectors * lanes;
constexpr Index group_floats = 4096;  // Shallow panels go in groups that half fill L1.

/// A deep panel spills to L2, which costs less than passing over c again. But a transposed a is
/// copied, and the copy must stay in L2.
Index most_depth(const Gemm& op) { return op.transpose_a ? 256 : 1024; }
Index most_rows(const Gemm& op) { return Index{block_rows} * (op.transpose_a ? 43 : 86); }

Index panel_floats(const Gemm& op) {
  return std::max(group_floats, panel_cols * std::min(op.depth(), most_depth(op)));
}

/// The panels, then the copy of a.
Index scratch_for(const Gemm& op) {
  const Index copy = std::min(op.c.rows, most_rows(op)) * std::min(op.depth(), most_depth(op));
  return panel_floats(op) + (op.transpose_a ? copy + vector_padding : 0);
}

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
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const Tile& tile) {
  float* const c = tile.c;
  const Index c_stride = tile.c_stride;
  Floats sums[Rows][Vectors];
  for_block<Rows, Vectors>([&](int row, int vector) {
    sums[row][vector] = 0.0f;
    __builtin_prefetch(c + row * c_stride + vector * lanes, 1);
  });
  add_products<4>(sums, tile.a, Packed ? 1 : tile.a_stride, Packed ? Rows : 1, tile.panel,
                  Vectors * lanes, tile.depth);
  const bool accumulates = tile.accumulates;
  for_block<Rows, Vectors>([&](int row, int vector) {
    float* to = c + row * c_stride + vector * lanes;
    store(to, accumulates ? load(to) + sums[row][vector] : sums[row][vector]);
  });
}

using TileKernel = void (*)(const Tile&);

template <bool Packed, int... Shape>
TileKernel tile_kernel(Index rows, Index vectors, std::integer_sequence<int, Shape...>) {
  static constexpr TileKernel kernels[] = {
      multiply_tile<Shape / block_vectors + 1, Shape % block_vectors + 1, Packed>...};
  return kernels[(rows - 1) * block_vectors + vectors - 1];
}

TileKernel tile_kernel(Index rows, Index cols, bool packed) {
  constexpr auto shapes = std::make_integer_sequence<int, block_rows * block_vectors>();
  const Index vectors = ceil_div(cols, lanes);
  return packed ? tile_kernel<true>(rows, vectors, shapes)
                : tile_kernel<false>(rows, vectors, shapes);
}

/// For a tile whose last vector would pass the end of c's rows.
void multiply_edge(TileKernel kernel, Tile tile, Index rows, Index cols) {
  float sums[block_rows][panel_cols];
  kernel({tile.a, tile.a_stride, tile.panel, tile.depth, sums[0], panel_cols, false});
  for (Index row = 0; row < rows; ++row) {
    const Row c(tile.c + row * tile.c_stride, cols);
    for (Index col = 0; col < cols; col += lanes) {
      c.set(col, tile.accumulates ? c[col] + load(sums[row] + col) : load(sums[row] + col));
    }
  }
}

/// Copies one tile's rows of a transposed a, one k after another.
HWY_FLATTEN void pack_tile(const View a, Range rows, Range depth, float* to) {
  constexpr Index run = 8;  // One move. Each overwrites the surplus of the one before.
  static_assert(block_rows <= run && run <= vector_padding);
  const float* from = static_cast<const float*>(a.data) + depth.begin * a.stride + rows.begin;
  const bool has_room = rows.begin + run <= a.reach;
  for (Index k = 0; k < depth.size(); ++k, from += a.stride, to += rows.size()) {
    if (has_room) {
      std::memcpy(to, from, run * sizeof(float));
    } else {
      for (Index i = 0; i < block_rows; ++i) to[i] = from[std::min(i, rows.size() - 1)];
    }
  }
}

/// Adds the terms in `depth` to a block of c.
HWY_FLATTEN void multiply_block(const Gemm op, Block block, Range depth, float* panels) {
  float* const packed_a = panels + panel_floats(op);
  const auto a_for = [&](Range rows) {
    return op.transpose_a ? packed_a + (rows.begin - block.rows.begin) * depth.size()
                          : static_cast<float*>(op.a.data) + rows.begin * op.a.stride + depth.begin;
  };
  if (op.transpose_a) {
    for_pieces(block.rows, block_rows, 1,
               [&](Range rows) { pack_tile(op.a, rows, depth, a_for(rows)); });
  }

  const Index group_cols =
      std::max<Index>(group_floats / (panel_cols * depth.size()), 1) * panel_cols;
  for_runs(block.cols, group_cols, [&](Range group) {
    const auto panel_for = [&](Range cols) {
      return panels + (cols.begin - group.begin) * depth.size();
    };
    for_runs(group, panel_cols,
             [&](Range cols) { pack(op.b, op.transpose_b, depth, cols, panel_for(cols)); });
    for_pieces(block.rows, block_rows, 1, [&](Range rows) {
      for_runs(group, panel_cols, [&](Range cols) {
        const TileKernel kernel = tile_kernel(rows.size(), cols.size(), op.transpose_a);
        const Tile tile = {a_for(rows),
                           op.a.stride,
                           panel_for(cols),
                           depth.size(),
                           static_cast<float*>(op.c.data) + rows.begin * op.c.stride + cols.begin,
                           op.c.stride,
                           block.adds || depth.begin > 0};
        if (cols.begin + round_up(cols.size(), lanes) <= op.c.reach) {
          kernel(tile);
        } else {
          multiply_edge(kernel, tile, rows.size(), cols.size());
        }
      });
    });
  });
}

void multiply(const Gemm& op, const Block& block, float* scratch) {
  for_pieces({0, op.depth()}, most_depth(op), 1, [&](Range depth) {
    for_pieces(block.rows, most_rows(op), 1, [&](Range rows) {
      multiply_block(op, {rows, block.cols, block.adds}, depth, scratch);
    });
  });
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

HWY_EXPORT(scratch_for);
HWY_EXPORT(multiply);

Index dense_scratch(const Gemm& op) { return HWY_DYNAMIC_DISPATCH(scratch_for)(op); }

void multiply_dense(const Gemm& op, const Block& block, float* scratch) {
  HWY_DYNAMIC_DISPATCH(multiply)(op, block, scratch);
}

}  // namespace lamina::cpu
#endif
