#pragma once

// How long the resident kernel takes, estimated from counts of its instructions. The estimates
// choose between floorplans and paths, and bound a stretch. Timing would make runs unrepeatable.

#include "resident/resident.h"

namespace lamina::cuda::resident {

/// What some work asks of a multiprocessor, in cycles.
struct Effort {
  double latency = 0;  ///< However little else it has to do.
  double load = 0;     ///< On its schedulers or its shared memory, which blocks compete for.

  void add(const Effort& other, double times = 1) {
    latency += times * other.latency;
    load += times * other.load;
  }

  /// For each of `blocks` that share a multiprocessor.
  [[nodiscard]] double seconds(int blocks = 1) const;
};

struct Efforts {
  Effort mean_step;  ///< With its share of the epoch's validation.
  Effort last_step;  ///< Of an epoch, with all the validation.
};

Efforts efforts_of(const Resident& model, const Floorplan& plan);

/// A mean step on the layered path, which has the whole card but pays for every kernel.
double layered_step_seconds(const Resident& model, const Card& card);

}  // namespace lamina::cuda::resident
