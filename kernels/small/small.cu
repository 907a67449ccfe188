// The kernels of small products: a tile for each block, and then what becomes of it.

#include <cstdint>

#include "base/overloaded.h"
#include "loss.cuh"
#include "pointwise.cuh"
#include "small/small.h"
#include "small/tile.cuh"

namespace lamina::cuda {
namespace small {
namespace {

constexpr int tall = 32;
constexpr int low = 16;

Index tiles_in(Index rows, Index cols, int tile_rows) {
  return ceil_div(rows, tile_rows) * ceil_div(cols, tile_cols);
}

/// A tall tile reads less for each sum, but there may be too few of them.
bool takes_low_tiles(Index tall_tiles, const Card& card) {
  return 3 * tall_tiles <= 2 * card.multiprocessors;
}

Tiling tiling_of(Index across, Index down) {
  return {dim3(across, down), dim3(tile_packs, block_size / tile_packs)};
}

/// A thread's pack of a product.
struct Place {
  int row;
  int col;
  bool has_row;
  bool exists;

  __device__ __forceinline__ Place(const View& c, int first_row, int first_col, int tile_rows)
      : row(first_row + threadIdx.y),
        col(first_col + 4 * threadIdx.x),
        has_row(static_cast<int>(threadIdx.y) < tile_rows && row < c.rows),
        exists(has_row && col < c.cols) {}

  /// Any padding gets zeros.
  __device__ __forceinline__ void write(const View& c, const Pack<4>& sums) const {
    if (!exists) return;
    Row<float>(c, row).set(col,
                           make_pack<4>([&](int i) { return col + i < c.cols ? sums[i] : 0; }));
  }
};

// Each of these calls `multiply` in every thread, having started to load what it needs afterwards.

template <class Multiply>
__device__ __forceinline__ void follow(std::monostate, const View& c, Place at, Multiply multiply) {
  at.write(c, multiply());
}

template <class Multiply>
__device__ __forceinline__ void follow(const Pointwise& op, const View& c, Place at,
                                       Multiply multiply) {
  const Forward<float> forward(op, at.exists ? at.col : 0);
  const Pack<4> sums = multiply();
  if (op.y.data != c.data) at.write(c, sums);
  if (at.exists) forward(at.row, sums);
}

template <class Multiply>
__device__ __forceinline__ void follow(const PointwiseGradient& op, const View& c, Place at,
                                       Multiply multiply) {
  const Backward<float> backward(op, at.exists ? at.col : 0);
  const Pack<4> sums = multiply();
  if (op.dx.data != c.data) at.write(c, sums);
  if (at.exists) backward(at.row, sums);
}

template <class Multiply>
__device__ __forceinline__ void follow(const ComputeLoss& op, const View& c, Place at,
                                       Multiply multiply) {
  const float factor = op.gradient_factor();
  const Pack<4> sums = multiply();
  at.write(c, sums);
  Tally tally;
  if (op.rule.kind == LossKind::cross_entropy) {
    // Each thread reads back only what it has just written.
    score_labelled_row<float, Within::warp>(op, at.has_row ? at.row : 0, at.has_row ? c.cols : 0,
                                            factor, tally, [](const Pack<4>&) {});
  } else if (at.exists) {
    ElementwiseLoss<float>(op, at.col, factor)(at.row, sums, tally);
  }
  tally.finish(op.totals);
}

template <int Rows, class Sequel>
__global__ void __launch_bounds__(block_size, 2)
    small_product(const __grid_constant__ Gemm gemm, int depth,
                  const __grid_constant__ Sequel sequel) {
  take_turn();
  const int row = blockIdx.y * Rows;
  const int col = blockIdx.x * tile_cols;
  follow(sequel, gemm.c, Place(gemm.c, row, col, Rows), [&] {
    return multiply_tile<Rows>({gemm.a, !gemm.transpose_a, row}, {gemm.b, gemm.transpose_b, col},
                               depth);
  });
}

/// Which blocks have which part's tiles.
struct Shares {
  int first_block[WeightGradients::most + 1] = {};
  int across[WeightGradients::most] = {};
};

/// A bias is a weight whose input is 1, so its gradient is one more column of the product.
template <int Rows>
__global__ void __launch_bounds__(block_size, 2)
    weight_gradients(const __grid_constant__ WeightGradients op,
                     const __grid_constant__ Shares shares) {
  int index = 0;
  while (static_cast<int>(blockIdx.x) >= shares.first_block[index + 1]) ++index;
  const auto& [gemm, bias_gradient] = op.parts[index];
  const unsigned tile = blockIdx.x - shares.first_block[index];
  const int row = tile / shares.across[index] * Rows;
  const int col = tile % shares.across[index] * tile_cols;
  take_turn();

  const Pack<4> sums =
      multiply_tile<Rows>({gemm.a, false, row}, {gemm.b, false, col}, gemm.a.rows, 1);
  const Place at(gemm.c, row, col, Rows);
  at.write(gemm.c, sums);
  unrolled<4>([&](int i) {
    if (bias_gradient && at.has_row && at.col + i == gemm.c.cols) bias_gradient[at.row] = sums[i];
  });
}

Shares share_out(const WeightGradients& op, int tile_rows) {
  Shares shares;
  for (int i = 0; i < op.count; ++i) {
    const auto& [gemm, bias_gradient] = op.parts[i];
    const Index cols = gemm.c.cols + (bias_gradient ? 1 : 0);
    shares.across[i] = ceil_div(cols, tile_cols);
    shares.first_block[i + 1] = shares.first_block[i] + tiles_in(gemm.c.rows, cols, tile_rows);
  }
  return shares;
}

bool overlap(const View& a, const View& b) {
  const auto start = [](const View& view) { return reinterpret_cast<std::uintptr_t>(view.data); };
  const auto end = [&](const View& view) {
    return start(view) + view.rows * view.stride * size_of(view.element);
  };
  return a && b && start(a) < end(b) && start(b) < end(a);
}

}  // namespace
}  // namespace small

bool is_small(const Gemm& gemm, const Card& card) {
  // In a turn, each multiprocessor takes a slice for each warp of one tile: 2^17 multiply-adds.
  // Ending a tile counts as another. Past this many, cuBLAS's larger tiles fill the card and load
  // less.
  constexpr Index most_turns = 12;
  // Offsets within an operand are ints.
  const auto is_short = [](const View& view) { return view.rows * view.stride < (Index{1} << 30); };
  const Index tiles = small::tiles_in(gemm.c.rows, gemm.c.cols, small::tall);
  const Index slices = ceil_div(gemm.depth(), block_warps * small::slice_depth);
  return gemm.precision == Precision::fp32 && is_short(gemm.a) && is_short(gemm.b) &&
         ceil_div(tiles, card.multiprocessors) * (slices + 1) <= most_turns;
}

bool can_follow(const Gemm& gemm, const SmallProduct::Sequel& op, const Card& card) {
  // The planner may have given the sequel memory that the product has yet to read.
  const auto links = [&](const View& input, const View& output) {
    return input.data == gemm.c.data && !small::overlap(output, gemm.a) &&
           !small::overlap(output, gemm.b);
  };
  return match(
      op, [](std::monostate) { return false; },
      [&](const Pointwise& next) { return links(next.x, next.y); },
      [&](const PointwiseGradient& next) { return links(next.dy, next.dx) && !next.bias_gradient; },
      [&](const ComputeLoss& next) {
        const bool splits_rows = gemm.c.cols > small::tile_cols;
        return links(next.outputs, next.gradient) && !next.bias_gradient &&
               !(splits_rows && next.rule.kind == LossKind::cross_entropy) &&
               small::tiles_in(gemm.c.rows, gemm.c.cols, small::low) <=
                   reducing_blocks(card.multiprocessors);
      });
}

void enqueue(const SmallProduct& op, const Queue& queue) {
  using namespace small;
  const View& c = op.gemm.c;
  const bool is_low = takes_low_tiles(tiles_in(c.rows, c.cols, tall), queue.card);
  const Tiling tiling =
      tiling_of(ceil_div(c.cols, tile_cols), ceil_div(c.rows, is_low ? low : tall));
  match(op.sequel, [&]<class Sequel>(const Sequel& sequel) {
    launch("multiply matrices", is_low ? small_product<low, Sequel> : small_product<tall, Sequel>,
           tiling, queue, op.gemm, static_cast<int>(op.gemm.depth()), sequel);
  });
}

void enqueue(const WeightGradients& op, const Queue& queue) {
  using namespace small;
  const bool is_low = takes_low_tiles(share_out(op, tall).first_block[op.count], queue.card);
  const Shares shares = share_out(op, is_low ? low : tall);
  launch("find weight gradients", is_low ? weight_gradients<low> : weight_gradients<tall>,
         tiling_of(shares.first_block[op.count], 1), queue, op, shares);
}

}  // namespace lamina::cuda
