// The optimizer's step over the flat parameter buffer. Bandwidth is the limit: 12 bytes for each
// parameter, and 8 more for each moment.

#include "update.cuh"

namespace lamina::cuda {
namespace {

constexpr int N = mixed_pack;

__global__ void __launch_bounds__(block_size)
    inspect_gradients(const InspectGradients op, Scratch* scratch) {
  take_turn();
  double squares = 0;
  for (Index at = first_row() * N; at < op.size; at += row_step() * N) {
    add_squares(squares, load<N>(op.gradients + at));
  }
  if (sum_over_grid(squares, scratch)) op.finish(squares);
}

template <class T>
__global__ void __launch_bounds__(block_size) update(const Update op, Scratch* scratch) {
  take_turn();
  // The block that reads the clock last advances it, while the others work.
  const StepFactors factors = op.clock->factors;
  const bool skips = op.clock->skips;
  __syncthreads();
  if (thread_rank() == 0 && draws_last_ticket(scratch->tickets, gridDim.y)) op.advance();
  if (skips) return;

  for (Index at = first_row() * N; at < op.size; at += row_step() * N) {
    update_pack<T>(op, factors, at, load<N>(op.gradients + at));
  }
}

}  // namespace

void enqueue(const InspectGradients& op, const Queue& queue) {
  launch("find the gradients' norm", inspect_gradients, tile_flat(op.size / N, queue), queue, op,
         queue.scratch);
}

void enqueue(const Update& op, const Queue& queue) {
  with_element(op.rounded.element, [&]<class T>(T) {
    launch("update the parameters", update<T>, tile_flat(op.size / N, queue), queue, op,
           queue.scratch);
  });
}

}  // namespace lamina::cuda
