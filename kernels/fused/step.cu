// The first kernel of a fused step: forward pass, loss, backward pass and weight gradients. One
// block stays on each multiprocessor, and takes slab after slab through the chain in shared memory.
// It reads the weights and each row once, and writes only its Partial and its totals.
//
// Shared memory's bandwidth is the limit: a whole patch loads two rows of banks for each mma.

#include "fused/fused.h"
#include "fused/gradients.cuh"
#include "fused/links.cuh"
#include "fused/rows.cuh"

namespace lamina::cuda {
namespace fused {
namespace {

/// Gives every thread the sum over the block. It borrows the inlet.
__device__ __forceinline__ float block_sum(const Warp& warp, float value) {
  auto& space = *shared<MergeSpace<Sums<float, 1>>>(warp.blueprint.inlet);
  Sums<float, 1> sum[1] = {{{value}}};
  merge_in_block(sum, 1, space);
  float& total = space[0][0][0][0];
  if (thread_rank() == 0) total = sum[0].part[0];
  __syncthreads();
  value = total;
  __syncthreads();
  return value;
}

/// Finds the block's Partial::weight, and returns its rows' mean weight.
///
/// The batch's mean is known only to the second kernel. So a block divides by its own, which keeps
/// deltas within fp16's range whatever the size of the weights, and multiplies again at the end.
__device__ __forceinline__ float weigh_rows(const Warp& warp, Partial& partial) {
  const Chain& chain = warp.chain;
  const Cursor& cursor = warp.cursor();
  float rows = 0;
  float weight = 0;
  // The block has enough threads for several slabs at a time.
  const int slabs = block_size / warp.slab_rows();
  const RowNumber first = warp.first_slab() + thread_rank() / warp.slab_rows() * warp.slab_step();
  for (RowNumber row = first + thread_rank() % warp.slab_rows(); row < warp.rows();
       row += slabs * warp.slab_step()) {
    const RowNumber source = cursor.shuffle(cursor.position + row);
    const View label = {const_cast<float*>(cursor.targets.data + source * cursor.targets.stride)};
    const float* row_weight =
        warp.batch.weighted ? cursor.weights.data + source * cursor.weights.stride : nullptr;
    weight += SumWeights{label, row_weight, class_weights(chain), chain.outputs()}.weight_of(0);
    rows += 1;
  }
  weight = block_sum(warp, weight);
  rows = block_sum(warp, rows);
  if (thread_rank() == 0) partial.weight = weight;
  return weight > 0 ? weight / rows : 1;
}

/// Starts the backward pass: the last link's delta for the warp's band.
template <class T>
__device__ __forceinline__ void take_loss(const Warp& warp, const Feed& feed, RowNumber slab,
                                          float factor, Tally& tally) {
  const Tiles deltas = warp.slab(warp.blueprint.stations[warp.chain.depth - 1].delta);
  score_band(warp, feed, slab, factor, tally, [&](int tile, const Tile& slopes) {
    const int at = deltas.at(warp.index, tile);
    store_fragment(at, times<T>(rounded<T>(slopes), load_fragment(at)));
  });
}

template <class T>
__device__ __forceinline__ void find_gradients(const FusedStep& op, const Blueprint& blueprint) {
  const Warp warp(op.batch, blueprint);
  const Clock& clock = *op.update.clock;
  const Index step = clock.step;
  Partial& partial = *Partial::of(op, blockIdx.x);
  keep_cursor(warp);
  const float mean_weight = is_weighted(op.batch) ? weigh_rows(warp, partial) : 1;
  const float factor = clock.loss_scale / mean_weight;

  Feed feed(warp);
  feed.fetch_features(warp.first_slab());
  keep_constants<T>(warp, warp.chain.target_scaling);

  Tally tally;
  Gradients<T> gradients(warp);
  for (RowNumber slab = warp.first_slab(); slab < warp.rows(); slab += warp.slab_step()) {
    feed.unload_features<T>();
    feed.fetch_targets();
    __syncthreads();
    forward<T>(warp, Training{step, slab});
    take_loss<T>(warp, feed, slab, factor, tally);
    feed.fetch_features(slab + warp.slab_step());
    __syncthreads();
    backward<T>(warp);
    gradients.add_slab();
    __syncthreads();
  }

  const float overflow = block_sum(warp, gradients.write(partial.gradients(), mean_weight));
  if (thread_rank() == 0) partial.overflow = overflow;
  finish(warp, tally);
}

template <class T>
__global__ void __launch_bounds__(block_size, 1)
    fused_step(const __grid_constant__ FusedStep op, const __grid_constant__ Blueprint blueprint) {
  take_turn();
  if (ptx::is_available) find_gradients<T>(op, blueprint);
}

}  // namespace
}  // namespace fused

void enqueue(const FusedStep& op, const Queue& queue) {
  const fused::Blueprint blueprint = fused::blueprint_for(op, queue.card);
  fused::with_operand(op.batch, [&]<class T>(T) {
    launch("take a batch through the network", fused::fused_step<T>, blueprint.tiling(), queue, op,
           blueprint);
  });
  fused::enqueue_update(op, blueprint.blocks, queue);
}

}  // namespace lamina::cuda
