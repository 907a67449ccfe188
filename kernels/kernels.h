#pragma once

// The launchers of the hand-written kernels. plan/ops.h gives each op's contract. A launcher only
// queues work: it never allocates or waits, so it can be captured in a graph.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>

#include "plan/ops.h"

namespace lamina::cuda {

/// The most blocks in a kernel whose blocks add something up.
inline constexpr int most_reducing_blocks = 1024;

/// The same on a given device, where that many fill it. Each adds to a slot of a loss's totals.
constexpr int reducing_blocks(int multiprocessors) {
  return std::min(8 * multiprocessors, most_reducing_blocks);
}

/// Device memory in which the blocks of one kernel combine their results. It starts zeroed.
struct Scratch {
  unsigned tickets[most_reducing_blocks];
  /// For each block, three parts for each of up to 256 columns.
  alignas(16) float partials[most_reducing_blocks * 3 * 256];
  double sums[most_reducing_blocks];
};

/// What kernels are sized by.
struct Card {
  int architecture = 0;  ///< See loaded_architecture. It may be older than the card.
  int multiprocessors = 1;
  int block_shared_bytes = 0;  ///< The most that a block can ask for.
  int multiprocessor_shared_bytes = 0;
};

/// Where kernels run, one after another.
struct Queue {
  cudaStream_t stream = nullptr;
  Scratch* scratch = nullptr;
  Card card;
};

/// Whether two matrices share any memory, as they may once the planner is done with one of them.
inline bool overlap(const View& a, const View& b) {
  const auto start = [](const View& view) { return reinterpret_cast<std::uintptr_t>(view.data); };
  const auto end = [&](const View& view) {
    return start(view) + view.rows * view.stride * size_of(view.element);
  };
  return a && b && start(a) < end(b) && start(b) < end(a);
}

void enqueue(const Gather& op, const Queue& queue);
void enqueue(const Pointwise& op, const Queue& queue);
void enqueue(const PointwiseGradient& op, const Queue& queue);
void enqueue(const NormalizeRows& op, const Queue& queue);
void enqueue(const MeasureColumns& op, const Queue& queue);
void enqueue(const NormalizeColumns& op, const Queue& queue);
void enqueue(const NormGradient& op, const Queue& queue);
void enqueue(const SumWeights& op, const Queue& queue);
void enqueue(const ComputeLoss& op, const Queue& queue);
void enqueue(const Emit& op, const Queue& queue);
void enqueue(const Softmax& op, const Queue& queue);
void enqueue(const InspectGradients& op, const Queue& queue);
void enqueue(const Update& op, const Queue& queue);
inline void enqueue(const Exchange& op, const Queue& queue) { op.link->carry(op, queue.stream); }

inline constexpr Index most_poked_bytes = 128;

/// Writes a few bytes that travel as a kernel's argument. Unlike a copy from pageable memory, this
/// is sure not to wait for the stream.
void poke(void* destination, const void* source, Index bytes, const Queue& queue);

/// What the kernels that the current device runs were compiled for, as in 80; 0 if it can run none.
int loaded_architecture();

}  // namespace lamina::cuda
