// The second kernel of a fused step. It sums the partials in a fixed order, and updates. A block
// has one pack of the parameters for each lane, and its warps share out the partials.

#include "fused/blueprint.cuh"
#include "update.cuh"

namespace lamina::cuda::fused {
namespace {

constexpr int N = mixed_pack;

/// How many of the elements from `at` on are parameters, up to the next gap.
__device__ __forceinline__ int parameters_from(const Chain& chain, int at) {
  for (int i = 0; i < chain.depth; ++i) {
    const Link& link = chain.links[i];
    if (at >= link.weight && at < link.weight + link.outputs * link.stride)
      return link.inputs - (at - link.weight) % link.stride;
    if (link.bias != Link::no_bias && at >= link.bias && at < link.bias + link.outputs)
      return link.bias + link.outputs - at;
  }
  return 0;
}

/// What the partials lack of ComputeLoss's factor, given the sum of their weights.
__device__ __forceinline__ float gradient_factor(const FusedStep& op, float weight) {
  const FusedBatch& batch = op.batch;
  const auto rows = static_cast<float>(batch.rows + op.other_rows);
  const float per_weight = !is_weighted(batch) ? 1 : weight == 0 ? 0 : rows / weight;
  const bool scales_loss = batch.precision == Precision::fp16;
  return scales_loss ? per_weight : per_weight / (rows * batch.chain.target_columns());
}

/// A pack of the step's gradients. It is complete only in the first warp.
struct Summed {
  int at;
  bool is_held;  ///< Whether this thread has the pack, and the pack has any parameters.
  Pack<N> gradients;
  float overflow;  ///< As a Partial's, for the whole step.
};

/// Also writes the gradients. It ends in a barrier.
__device__ __forceinline__ Summed sum_partials(const FusedStep& op, int partials) {
  const int at = (blockIdx.y * warp_size + threadIdx.x) * N;
  const int count = at < op.update.size ? parameters_from(op.batch.chain, at) : 0;
  Sums<float, N + 2> sums[1] = {};
  // With no branch in it, many of its loads are in flight at once.
#pragma unroll 8
  for (int block = threadIdx.y; block < partials; block += block_warps) {
    Partial& partial = *Partial::of(op, block);
    const Pack<N> part = load<N>(partial.gradients() + (count > 0 ? at : 0));
    sums[0].merge({{part[0], part[1], part[2], part[3], partial.weight, partial.overflow}});
  }
  merge_in_block(sums, warp_size);
  const auto& sum = sums[0].part;
  const float factor = gradient_factor(op, sum[N]);

  const bool is_held = threadIdx.y == 0 && count > 0;
  const Pack<N> gradients = make_pack<N>([&](int i) { return i < count ? sum[i] * factor : 0.0f; });
  if (is_held) store(op.gradients + at, gradients);
  return {at, is_held, gradients, sum[N + 1]};
}

__global__ void __launch_bounds__(block_size)
    fused_gradients(const __grid_constant__ FusedStep op, int partials) {
  take_turn();
  sum_partials(op, partials);
}

/// With no clipping, all that the clock asks of the gradients is whether they are finite. The
/// partials tell that to every block, so each consults a copy, and the last to do so moves it on.
template <class T>
__global__ void __launch_bounds__(block_size)
    fused_update(const __grid_constant__ FusedStep op, int partials, Scratch* scratch) {
  take_turn();
  Clock clock = *op.update.clock;
  const Summed summed = sum_partials(op, partials);
  if (op.inspect.clock) clock.inspect(summed.overflow, 0, op.inspect.loss_terms);
  if (summed.is_held && !clock.skips)
    update_pack<T>(op.update, clock.factors, summed.at, summed.gradients);

  if (thread_rank() != 0 || !draws_last_ticket(scratch->tickets, gridDim.y)) return;
  if (op.inspect.clock) op.inspect.finish(summed.overflow);
  op.update.advance();
}

/// Clipping needs the norm of all the gradients, so the last block to finish updates alone.
template <class T>
__global__ void __launch_bounds__(block_size)
    fused_clipped_update(const __grid_constant__ FusedStep op, int partials, Scratch* scratch) {
  take_turn();
  const Summed summed = sum_partials(op, partials);
  double squares = 0;
  if (summed.is_held) add_squares(squares, summed.gradients);

  __shared__ bool is_last;
  if (thread_rank() == 0) is_last = false;
  if (sum_over_grid(squares, scratch)) {
    op.inspect.finish(squares);
    is_last = true;
  }
  __syncthreads();
  if (!is_last) return;

  const StepFactors factors = op.update.clock->factors;
  const bool skips = op.update.clock->skips;
  __syncthreads();
  if (thread_rank() == 0) op.update.advance();
  if (skips) return;
  for (int at = thread_rank() * N; at < op.update.size; at += block_size * N)
    update_pack<T>(op.update, factors, at, load<N>(op.gradients + at));
}

}  // namespace

void enqueue_update(const FusedStep& op, int partials, const Queue& queue) {
  const Index blocks = ceil_div(op.update.size, warp_size * N);
  const Tiling tiling = {dim3(1, blocks), dim3(warp_size, block_warps)};
  if (!op.updates) return launch("sum the gradients", fused_gradients, tiling, queue, op, partials);
  const bool clips = op.inspect.clock && op.inspect.clip_norm > 0;
  with_operand(op.batch, [&]<class T>(T) {
    launch("update the parameters", clips ? fused_clipped_update<T> : fused_update<T>, tiling,
           queue, op, partials, queue.scratch);
  });
}

}  // namespace lamina::cuda::fused
