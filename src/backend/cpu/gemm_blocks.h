#pragma once

// How a matrix product is cut up, among workers and for the caches.

#include "backend/cpu/team.h"
#include "plan/ops.h"

namespace lamina::cpu {

inline constexpr Index widest_panel = 64;
inline constexpr Index group_floats = 4096;  ///< Shallow panels go in groups that half fill L1.

/// A deep panel spills to L2, which costs less than passing over c again. But a transposed a is
/// copied, and the copy must stay in L2.
inline Index most_depth(const Gemm& op) { return op.transpose_a ? 256 : 1024; }

inline Index most_rows(const Gemm& op) { return op.transpose_a ? 258 : 516; }

inline Index panel_floats(const Gemm& op) {
  return std::max(group_floats, widest_panel * std::min(op.depth(), most_depth(op)));
}

/// What each worker needs, for panels and for the copy of a.
inline Index scratch_floats(const Gemm& op) {
  const Index copy = std::min(op.c.rows, most_rows(op)) * std::min(op.depth(), most_depth(op));
  return panel_floats(op) + (op.transpose_a ? copy + vector_padding : 0);
}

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
  constexpr Index handover_cost = 16;  // The ops that follow share c out by rows.
  const auto cost = [&](Index across) {
    const Index rows = ceil_div(op.c.rows, workers / across);
    const Index cols = round_up(ceil_div(op.c.cols, across), grain);
    const Index handover = across > 1 ? handover_cost * rows * cols / op.depth() : 0;
    return rows * cols + read_cost * rows + pack_cost * cols + handover;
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
