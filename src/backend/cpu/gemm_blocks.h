#pragma once

// How a matrix product is cut up, among workers and for the caches.

#include "backend/cpu/team.h"
#include "plan/ops.h"

namespace lamina::cpu {

inline constexpr Index most_depth = 512;      ///< Keeps a tile's rows of a in L1.
inline constexpr Index block_floats = 65536;  ///< Keeps a block of b in half of a small L2.
inline constexpr Index widest_panel = 64;
inline constexpr Index packed_rows = 8;

/// A part of c.
struct Block {
  Range rows;
  Range cols;
};

/// One worker's part, which may be empty. Workers side by side each read the same rows of a, and
/// workers one above the other each pack the same columns of b; the grid is the cheapest mix.
inline Block block_for(const Gemm& op, int worker, int workers, Index grain) {
  // In multiply-adds, for each element.
  const Index read_cost = op.transpose_a ? 6 : 3;
  const Index pack_cost = op.transpose_b ? 10 : 6;
  const auto cost = [&](Index across) {
    const Index rows = ceil_div(op.c.rows, workers / across);
    const Index cols = round_up(ceil_div(op.c.cols, across), grain);
    return rows * cols + read_cost * rows + pack_cost * cols;
  };
  Index across = 1;
  for (Index other = 2; other <= workers; ++other) {
    if (cost(other) < cost(across)) across = other;
  }
  const Index down = workers / across;
  if (worker >= across * down) return {};
  return {part_of(op.c.rows, worker / across, down),
          part_of(op.c.cols, worker % across, across, grain)};
}

}  // namespace lamina::cpu
