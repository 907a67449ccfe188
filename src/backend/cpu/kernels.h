#pragma once

// The CPU's kernels, but for products. Each is compiled once per instruction set and runs the best
// that this CPU has. All workers of a team call it with the same op; they must meet before anything
// reads its results.

#include "backend/cpu/team.h"
#include "plan/ops.h"

namespace lamina::cpu {

void run(const Gather& op, const Worker& worker);
void run(const Pointwise& op, const Worker& worker);
void run(const PointwiseGradient& op, const Worker& worker);
void run(const NormalizeRows& op, const Worker& worker);
void run(const MeasureColumns& op, const Worker& worker);
void run(const NormalizeColumns& op, const Worker& worker);
void run(const NormGradient& op, const Worker& worker);
void run(const SumWeights& op, const Worker& worker);
void run(const ComputeLoss& op, const Worker& worker);
void run(const Emit& op, const Worker& worker);
void run(const Softmax& op, const Worker& worker);
void run(const InspectGradients& op, const Worker& worker);
void run(const Update& op, const Worker& worker);

/// The first worker is the caller's thread, the only one that may use its communicator.
inline void run(const Exchange& op, const Worker& worker) {
  if (worker.index() == 0) op.link->carry(op, nullptr);
}

/// Copies a float32 matrix into one of bf16, rounding to nearest.
void round_to_bf16(const View& from, const View& to, const Worker& worker);

/// Applies an update's rule to a run of whole vectors of its parameters, on the calling thread, and
/// leaves the clock alone. `gradients` are those of the run.
void update_run(const Update& op, Range run, const float* gradients);

/// The most scratch that a worker needs for an op of this many columns.
inline Index scratch_for_columns(Index cols) { return 7 * round_up(cols, 4 * vector_padding); }

}  // namespace lamina::cpu
