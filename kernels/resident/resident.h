#pragma once

// The resident kernel as the host sees it: how a model lies in a block's shared memory, and the
// launcher. plan/resident.h gives the contract.

#include "kernels.h"
#include "plan/resident.h"

namespace lamina::cuda::resident {

inline constexpr int warp_lanes = 32;
/// In a block, and on a multiprocessor too: the kernel takes the 96 registers that this leaves it.
inline constexpr int most_warps = 20;

/// Four floats, which one access moves.
struct alignas(16) Quad {
  float values[4];

  LAMINA_ANYWHERE float& operator[](int i) { return values[i]; }
  LAMINA_ANYWHERE const float& operator[](int i) const { return values[i]; }
};

/// The parameters between four of a link's inputs and four of its outputs, padded with zeros. Its
/// tiles are ordered by outputs and then inputs, and only those of the first inputs have a bias.
struct Tile {
  static constexpr int floats = 20;

  Quad weights[4];  ///< [input][output]
  Quad bias;
};

/// The first planes that a tile's gradient is made of, and how many of its outputs exist.
struct alignas(8) Operands {
  int inputs_at;
  int deltas_at : 24;
  int outputs : 8;
};

/// Where a link's values are. Each unit has a plane, which holds its value for every row in
/// flight. A name that ends in `_at` counts bytes from the start of shared memory.
struct alignas(16) Wiring {
  int inputs = 0;
  int outputs = 0;
  int tiles_at = 0;      ///< Those of trained links come first.
  int tiles_across = 0;  ///< For each four outputs.
  int inputs_at = 0;
  int outputs_at = 0;
  int deltas_at = 0;  ///< The forward pass leaves slopes here, which the backward pass multiplies.
  int grain = 4;      ///< How many of its outputs a thread takes at once: 1, 2 or 4.
  Activation activation = {};
  bool drops = false;

  [[nodiscard]] LAMINA_ANYWHERE int tiles() const { return tiles_across * ((outputs + 3) / 4); }
};

/// How threads share rows. A team has `seats` for them, and at each seat `parts` threads share the
/// work.
struct Seating {
  int seats = warp_lanes;
  int parts = 1;
  bool by_warp = false;  ///< Whether each warp is a team. If not, there is only one.
};

/// How a block takes on a model. It follows from that model and the card alone, and it fixes the
/// order of every sum.
struct Floorplan {
  Wiring links[most_links] = {};
  int workers = 1;  ///< The warps that have rows or tiles.
  int warps = 1;    ///< Those and the bookkeeper's, unless one warp does everything.
  int shared_bytes = 0;

  int band_rows = 0;       ///< How many rows go through the links together.
  int band_quads = 0;      ///< What they take of a plane.
  int held_bands = 1;      ///< In a plane. Spare ones hold the batches to come.
  int plane_bytes = 0;     ///< An odd number of quads, so that planes start in different banks.
  Seating computing = {};  ///< With a quad of rows for each seat.
  Seating gathering = {};  ///< With one row for each.

  int trained_tiles = 0;
  int warp_tiles = 0;   ///< How many of them each worker has.
  int slices_log2 = 2;  ///< This power of two of lanes share the rows of a tile's gradient.
  /// Whether an update needs a sum over the block: the batch's weight, or the gradients' norm.
  bool waits_to_update = false;
  float terms_in_row = 0;  ///< What an unweighted row adds to the loss's divisor.

  alignas(16) int weights_at = 0;
  int gradients_at = 0;  ///< This and the next four cover the trained tiles.
  int first_at = 0;
  int second_at = 0;
  int is_live_at = 0;  ///< A bool for each float of a tile: whether it is a parameter.
  int operands_at = 0;
  int squares_at = 0;              ///< A double for each worker.
  alignas(16) int columns_at = 0;  ///< See ComputeLoss::columns.
  int targets_at = 0;
  int row_weights_at = 0;
  int tallies_at = 0;  ///< For each row of a band, the first four members of a Totals.
};

/// All that the host tells a block.
struct Tenant {
  Resident model;
  Floorplan plan;
  int steps = 0;  ///< The most in one stretch.
};

/// What a block knows of its fit. Only the bookkeeper's warp writes here.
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
  double divisor;    ///< Of the current batch's loss.
  bool is_shuffled;
  bool halts;  ///< The fit is over, or the records are full.
};

/// The start of a block's shared memory. The floorplan's arrays follow.
struct Header {
  Tenant tenant;
  Books books;
};

/// Consecutive tenants, each in a block of one size. The warps and bytes that a model has no use
/// for do not change its results.
struct Launch {
  int first = 0;
  int count = 0;
  int warps = 0;
  int shared_bytes = 0;
};

/// One stretch. `tenants` is on the device. Models that rest only note that they wrote no records.
void enqueue(const Launch& blocks, const Tenant* tenants, bool rest, const Queue& queue);

}  // namespace lamina::cuda::resident
