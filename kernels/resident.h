#pragma once

// The resident kernel as the host sees it: how a model lies in a block's shared memory, and the
// launcher. plan/resident.h gives the contract.

#include <cstdint>

#include "kernels.h"
#include "plan/resident.h"

namespace lamina::cuda::resident {

inline constexpr int warp_lanes = 32;
/// In a block, and on a multiprocessor too: the kernel takes the 64 registers that this leaves it.
inline constexpr int most_warps = 32;

/// Four neighbouring columns, which one access moves. Widths are padded to whole quads.
struct alignas(16) Quad {
  float values[4];

  LAMINA_ANYWHERE float& operator[](int i) { return values[i]; }
  LAMINA_ANYWHERE float operator[](int i) const { return values[i]; }
};

/// The parameters between a quad of a link's inputs and a quad of its outputs. A link's tiles are
/// ordered by outputs and then inputs, and only those of the first inputs use their bias.
struct Tile {
  static constexpr int floats = 20;

  Quad weights[4];  ///< [input][output]
  Quad bias;
};

/// Where in a row's record the operands of a tile's gradient are.
struct alignas(4) Operands {
  std::uint16_t inputs;
  std::uint16_t deltas;
};

/// Where a link's values are. Each row in flight has a record, which is an array of quads.
struct alignas(16) Wiring {
  int input_quads = 0;
  int output_quads = 0;
  int first_tile = 0;  ///< Those of trained links come first.
  int inputs = 0;      ///< In a record, as are the next two.
  int outputs = 0;
  int deltas = 0;  ///< The forward pass leaves slopes here, and the backward pass multiplies them.
  Activation activation = {};
};

/// How threads share rows: thread t has row t % rows, and one in every `parts` of its quads.
struct Seating {
  int rows = 0;
  int parts = 1;
};

/// How a block takes on a model. It follows from that model and the card alone, and it fixes the
/// order of every sum.
struct Floorplan {
  Wiring links[most_links] = {};
  int targets = 0;       ///< In a record, which starts with the features.
  int record_quads = 0;  ///< Odd, so that neighbouring rows fall in different banks.
  int band_rows = 0;     ///< How many rows go through the links together.
  int held_rows = 0;     ///< How many records there are. Spare ones hold the batches to come.
  int trained_tiles = 0;
  /// Whether an update needs a sum over the block: the batch's weight, or the gradients' norm.
  bool waits_to_update = false;
  float terms_in_row = 0;  ///< What an unweighted row adds to the loss's divisor.

  int workers = 1;  ///< The warps that have rows or tiles.
  int warps = 1;    ///< Those and the bookkeeper, unless one warp does everything.
  Seating computing = {};
  Seating gathering = {};
  int slices_log2 = 0;  ///< This power of two of lanes share the rows of a tile's gradient.
  int warp_tiles = 0;   ///< How many tiles each worker trains.

  /// Where the arrays start, in bytes from the start of shared memory.
  struct alignas(16) {
    int weights = 0;
    int gradients = 0;  ///< This and the next four cover the trained tiles.
    int first = 0;
    int second = 0;
    int is_live = 0;  ///< A byte for each float of a tile: whether it is a parameter.
    int operands = 0;
    int records = 0;
    int row_weights = 0;
    int columns = 0;  ///< See ComputeLoss::columns.
    int squares = 0;  ///< A double for each worker.
  } at;
  int shared_bytes = 0;
};

/// All that the host tells a block.
struct Tenant {
  Resident model;
  Floorplan plan;
  int steps = 0;  ///< The most in one stretch.
};

/// What a block knows of its fit. Only the bookkeeper writes here.
struct Books {
  /// The members of a Totals, for a lane each to add to.
  struct Sums {
    double of[5];
  };

  Clock clock;
  Standing standing;
  Sums train;
  Sums validation;
  Index first_step;  ///< Of the stretch.
  double divisor;  ///< Of the current batch's loss.
  bool is_shuffled;
  bool halts;
};

/// The start of a block's shared memory. The floorplan's arrays follow.
struct Header {
  Tenant tenant;
  Books books;
};

/// One stretch of some models, each in a block. Warps and bytes that a model has no use for are
/// idle, so they do not change its results.
struct Launch {
  const Tenant* tenants = nullptr;  ///< On the device.
  int count = 0;
  int warps = 0;
  int shared_bytes = 0;
  bool rests = false;  ///< If so, the models only note that they wrote no records.
};

void enqueue(const Launch& op, const Queue& queue);

}  // namespace lamina::cuda::resident
