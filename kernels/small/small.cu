// The kernels of small products: a tile for each block, and then what becomes of it.

#include <algorithm>
#include <type_traits>
#include <utility>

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

/// The 16-bit types have no tall tiles: products that would gain from them suit tensor cores.
template <class T>
constexpr int tallest = std::is_same_v<T, float> ? tall : low;

Index tiles_in(Index rows, Index cols, int tile_rows) {
  return ceil_div(rows, tile_rows) * ceil_div(cols, tile_cols);
}

/// A tall tile reads less for each sum, but there may be too few of them.
bool takes_low_tiles(Index tall_tiles, const Card& card) {
  return 3 * tall_tiles <= 2 * card.multiprocessors;
}

/// Among how many blocks to share each tile's depth, and how many turns the product then takes. In
/// a turn, each multiprocessor takes a slice for each warp of one block: 2^17 multiply-adds.
struct Split {
  Index blocks = 1;
  Index turns = 0;  ///< Ending a block counts as one.

  /// With a turn for each wait for global memory that the blocks' meeting takes.
  [[nodiscard]] Index cost() const { return blocks == 1 ? turns : turns + 1 + ceil_div(blocks, 8); }
};

Split best_split(Index tiles, Index depth, const Card& card) {
  constexpr Index most_blocks = 64;
  constexpr Index room = sizeof(Scratch::partials) / sizeof(float) / share_floats;
  static_assert(room <= most_reducing_blocks, "each tile needs a ticket");
  const auto split = [&](Index blocks) {
    const Index waves = ceil_div(tiles * blocks, card.multiprocessors);
    return Split{blocks, waves * (ceil_div(depth, blocks * turn_depth) + 1)};
  };
  Split best = split(1);
  for (Index blocks = 2; blocks <= std::min(most_blocks, room / tiles); ++blocks) {
    if (const Split other = split(blocks); other.cost() < best.cost()) best = other;
  }
  return best;
}

Tiling tiling_of(Index across, Index down, Index depth, const Card& card) {
  return {dim3(across, down, best_split(across * down, depth, card).blocks),
          dim3(tile_packs, block_size / tile_packs)};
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
  template <class T>
  __device__ __forceinline__ void write(const View& c, const Pack<4>& sums) const {
    if (!exists) return;
    Row<T, 4>(c, row).set(col, make_pack<4>([&](int i) { return col + i < c.cols ? sums[i] : 0; }));
  }
};

// Each of these starts to load what it will need, and then calls `multiply` in every thread. That
// gives the thread's pack of `c`, or returns false if another block will end the tile.

template <class T, class Multiply>
__device__ __forceinline__ void follow(std::monostate, const View& c, Place at, Multiply multiply) {
  Pack<4> sums;
  if (multiply(sums)) at.write<T>(c, sums);
}

template <class T, class Multiply>
__device__ __forceinline__ void follow(const Pointwise& op, const View& c, Place at,
                                       Multiply multiply) {
  const Forward<T, 4> forward(op, at.exists ? at.col : 0);
  Pack<4> sums;
  if (!multiply(sums) || !at.exists) return;
  if (op.y.data != c.data) at.write<T>(c, sums);
  forward(at.row, sums);
}

template <class T, class Multiply>
__device__ __forceinline__ void follow(const PointwiseGradient& op, const View& c, Place at,
                                       Multiply multiply) {
  const Backward<T, 4> backward(op, at.exists ? at.col : 0);
  Pack<4> sums;
  if (!multiply(sums) || !at.exists) return;
  if (op.dx.data != c.data) at.write<T>(c, sums);
  backward(at.row, sums);
}

template <class T, class Multiply>
__device__ __forceinline__ void follow(const ComputeLoss& op, const View& c, Place at,
                                       Multiply multiply) {
  const float factor = op.gradient_factor();
  Pack<4> sums;
  if (!multiply(sums)) return;
  at.write<T>(c, sums);
  Tally tally;
  if (op.rule.kind == LossKind::cross_entropy) {
    // Each thread reads back only what it has just written.
    score_labelled_row<T, Within::warp>(op, at.has_row ? at.row : 0, at.has_row ? c.cols : 0,
                                        factor, tally, [](const Pack<4>&) {});
  } else if (at.exists) {
    ElementwiseLoss<T>(op, at.col, factor)(at.row, sums, tally);
  }
  tally.finish(op.totals);
}

template <class T, int Rows, class Sequel>
__global__ void __launch_bounds__(block_size, 2)
    small_product(const __grid_constant__ Gemm gemm, int depth, const __grid_constant__ View addend,
                  const __grid_constant__ View result, const __grid_constant__ Sequel sequel,
                  Scratch* scratch) {
  take_turn();
  const int row = blockIdx.y * Rows;
  const int col = blockIdx.x * tile_cols;
  const Place at(gemm.c, row, col, Rows);
  const auto multiply = [&](Pack<4>& sums) {
    sums = multiply_tile<T, Rows>({gemm.a, !gemm.transpose_a, row, depth},
                                  {gemm.b, gemm.transpose_b, col, depth}, depth);
    if (!add_shares(sums, at.has_row, scratch)) return false;
    if (addend && at.exists) {
      const Pack<4> more = Row<T, 4>(addend, at.row)[at.col];
      if (result.data != gemm.c.data) at.write<T>(gemm.c, sums);
      unrolled<4>([&](int i) { sums[i] += more[i]; });
    }
    return true;
  };
  if constexpr (Rows == low) {
    follow<T>(sequel, result, at, multiply);
  } else if (Pack<4> found; multiply(found)) {
    // A tall tile leaves no registers for what the sequel would load meanwhile.
    follow<T>(sequel, result, at, [&](Pack<4>& sums) {
      sums = found;
      return true;
    });
  }
}

/// Which blocks have which part's tiles.
struct Roster {
  int first_block[WeightGradients::most + 1] = {};
  int across[WeightGradients::most] = {};
};

/// A bias is a weight whose input is 1, so its gradient is one more column of the product.
template <class T, int Rows>
__global__ void __launch_bounds__(block_size, 2)
    weight_gradients(const __grid_constant__ WeightGradients op,
                     const __grid_constant__ Roster roster, Scratch* scratch) {
  int index = 0;
  while (static_cast<int>(blockIdx.x) >= roster.first_block[index + 1]) ++index;
  const auto& [gemm, bias_gradient] = op.parts[index];
  const unsigned tile = blockIdx.x - roster.first_block[index];
  const int row = tile / roster.across[index] * Rows;
  const int col = tile % roster.across[index] * tile_cols;
  take_turn();

  const int depth = gemm.a.rows;
  Pack<4> sums =
      multiply_tile<T, Rows>({gemm.a, false, row, depth}, {gemm.b, false, col, depth}, depth, 1);
  const Place at(gemm.c, row, col, Rows);
  if (!add_shares(sums, at.has_row, scratch)) return;
  at.write<float>(gemm.c, sums);
  unrolled<4>([&](int i) {
    if (bias_gradient && at.has_row && at.col + i == gemm.c.cols) bias_gradient[at.row] = sums[i];
  });
}

Roster roster_for(const WeightGradients& op, int tile_rows) {
  Roster roster;
  for (int i = 0; i < op.count; ++i) {
    const auto& [gemm, bias_gradient] = op.parts[i];
    const Index cols = gemm.c.cols + (bias_gradient ? 1 : 0);
    roster.across[i] = ceil_div(cols, tile_cols);
    roster.first_block[i + 1] = roster.first_block[i] + tiles_in(gemm.c.rows, cols, tile_rows);
  }
  return roster;
}

/// Whether one kernel can do the product and also an op with this input and output. The planner may
/// have given that output memory which other blocks still use.
bool leads_to(const SmallProduct& product, const View& input, const View& output) {
  const auto crosses = [&](const View& other) {
    return overlap(output, other) && (output.data != other.data || output.stride != other.stride);
  };
  return input.data == product.result.data && !overlap(output, product.gemm.a) &&
         !overlap(output, product.gemm.b) && !crosses(product.gemm.c) && !crosses(product.addend);
}

bool only_adds(const Pointwise& op) {
  return op.skip && op.bias == nullptr && op.activation.kind == ActivationKind::identity &&
         op.dropout.step == nullptr && op.dropout.scale == 1;
}

bool try_to_add(SmallProduct& product, Pointwise op) {
  if (product.addend || !only_adds(op)) return false;
  if (op.skip.data == product.result.data) std::swap(op.x, op.skip);
  if (op.x.data == op.skip.data || !leads_to(product, op.x, op.y)) return false;
  product.addend = op.skip;
  product.result = op.y;
  return true;
}

bool can_take_loss(const View& c, const ComputeLoss& loss, const Card& card) {
  const bool splits_rows = c.cols > tile_cols && loss.rule.kind == LossKind::cross_entropy;
  const bool has_slots = tiles_in(c.rows, c.cols, low) <= reducing_blocks(card.multiprocessors);
  return !splits_rows && has_slots && !loss.bias_gradient;
}

}  // namespace
}  // namespace small

bool is_small(const Gemm& gemm, const Card& card) {
  // Past this many, cuBLAS's larger tiles fill the card and load less. Tensor cores get there
  // sooner.
  const Index most_turns = gemm.precision == Precision::fp32 ? 12 : 8;
  // Offsets within an operand are ints.
  const auto is_short = [](const View& view) { return view.rows * view.stride < (Index{1} << 30); };
  const Element result = is_weight_gradient(gemm) ? Element::f32 : gemm.a.element;
  const Index tiles = small::tiles_in(gemm.c.rows, gemm.c.cols, small::tall);
  return gemm.c.element == result && is_short(gemm.a) && is_short(gemm.b) &&
         small::best_split(tiles, gemm.depth(), card).turns <= most_turns;
}

bool try_to_join(SmallProduct& product, const Op& op, const Card& card) {
  using namespace small;
  if (!std::holds_alternative<std::monostate>(product.sequel)) return false;
  const auto take = [&](const auto& next, const View& input, const View& output) {
    const bool joins = leads_to(product, input, output);
    if (joins) product.sequel = next;
    return joins;
  };
  return match(
      op,
      [&](const Pointwise& next) {
        return try_to_add(product, next) || take(next, next.x, next.y);
      },
      [&](const PointwiseGradient& next) {
        return !next.bias_gradient && take(next, next.dy, next.dx);
      },
      [&](const ComputeLoss& next) {
        return can_take_loss(product.result, next, card) && take(next, next.outputs, next.gradient);
      },
      [](const auto&) { return false; });
}

void enqueue(const SmallProduct& op, const Queue& queue) {
  using namespace small;
  const View& c = op.gemm.c;
  const Index depth = op.gemm.depth();
  const bool is_low = c.rows <= low || takes_low_tiles(tiles_in(c.rows, c.cols, tall), queue.card);
  with_element(c.element, [&]<class T>(T) {
    const Index down = ceil_div(c.rows, is_low ? low : tallest<T>);
    const Tiling tiling = tiling_of(ceil_div(c.cols, tile_cols), down, depth, queue.card);
    match(op.sequel, [&]<class Sequel>(const Sequel& sequel) {
      launch("multiply matrices",
             is_low ? small_product<T, low, Sequel> : small_product<T, tallest<T>, Sequel>, tiling,
             queue, op.gemm, static_cast<int>(depth), op.addend, op.result, sequel, queue.scratch);
    });
  });
}

void enqueue(const WeightGradients& op, const Queue& queue) {
  using namespace small;
  const Gemm& first = op.parts[0].gemm;
  const bool is_low = takes_low_tiles(roster_for(op, tall).first_block[op.count], queue.card);
  with_element(first.a.element, [&]<class T>(T) {
    const Roster roster = roster_for(op, is_low ? low : tallest<T>);
    const Tiling tiling = tiling_of(roster.first_block[op.count], 1, first.depth(), queue.card);
    launch("find weight gradients",
           is_low ? weight_gradients<T, low> : weight_gradients<T, tallest<T>>, tiling, queue, op,
           roster, queue.scratch);
  });
}

}  // namespace lamina::cuda
