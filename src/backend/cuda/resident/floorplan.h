#pragma once

// Lays a resident model out in a block.

#include "resident/resident.h"

namespace lamina::cuda::resident {

/// The least shared memory that a block can train a model in.
struct Needs {
  Index state_bytes = 0;  ///< For the weights, their gradients and the optimizer's state.
  Index bytes = 0;        ///< With a few rows, and all else.
};

Needs needs_of(const Resident& model);

/// For a model whose needs the card meets.
Floorplan make_floorplan(const Resident& model, const Card& card);

/// How many blocks of a size a multiprocessor runs at once.
int blocks_at_once(int warps, int shared_bytes, const Card& card);

}  // namespace lamina::cuda::resident
