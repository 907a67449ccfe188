// Fused inference: the forward half of step.cu, and then the loss or the outputs.

#include "fused/fused.h"
#include "fused/links.cuh"
#include "fused/rows.cuh"

namespace lamina::cuda {
namespace fused {
namespace {

__device__ __forceinline__ void write_band(const Warp& warp, const FusedInference& op,
                                           RowNumber slab) {
  if (!warp.has_band()) return;
  View band = op.result;
  band.data = static_cast<float*>(band.data) + (slab + warp.index * tile_size) * band.stride;
  const Affine unscaling = warp.affine(warp.blueprint.target_scaling);
#pragma unroll 1
  for (int part = 0; part < 2; ++part) {
    const int row = quad_row(0, part);
    const int cols = live_cols(warp, slab, part);
    if (op.probabilities && warp.chain.loss.kind == LossKind::cross_entropy) {
      write_softmax<float, Within::warp>({warp.outputs(warp.index), band}, row, cols);
      continue;
    }
    for_each_pack<4>(cols, [&](int col) {
      const Quad outputs = load<4>(warp.output_row(warp.index, part) + col);
      Row<float>(band, row).set(col, emitted(outputs, load<4>(unscaling.factor + col),
                                             load<4>(unscaling.offset + col), op.probabilities));
    });
  }
}

template <class T>
__device__ __forceinline__ void infer(const FusedInference& op, const Blueprint& blueprint) {
  const Warp warp(op.batch, blueprint);
  const bool scores = op.batch.totals != nullptr;
  keep_cursor(warp);
  Feed feed(warp);
  feed.fetch_features(warp.first_slab());
  keep_constants<T>(warp, scores ? warp.chain.target_scaling : op.unscaling);

  Tally tally;
  for (RowNumber slab = warp.first_slab(); slab < warp.rows(); slab += warp.slab_step()) {
    const RowNumber next = slab + warp.slab_step();
    feed.unload_features<T>();
    scores ? feed.fetch_targets() : feed.fetch_features(next);
    __syncthreads();
    forward<T>(warp, Inferring{});
    if (scores) {
      score_band(warp, feed, slab, 0, tally, [](int, const Tile&) {});
      feed.fetch_features(next);
    } else {
      write_band(warp, op, slab);
    }
  }
  if (scores) finish(warp, tally);
}

template <class T>
__global__ void __launch_bounds__(block_size, inference_blocks_each)
    fused_inference(const __grid_constant__ FusedInference op,
                    const __grid_constant__ Blueprint blueprint) {
  take_turn();
  if (ptx::is_available) infer<T>(op, blueprint);
}

}  // namespace
}  // namespace fused

void enqueue(const FusedInference& op, const Queue& queue) {
  const fused::Blueprint blueprint = fused::blueprint_for(op, queue.card);
  fused::with_operand(op.batch, [&]<class T>(T) {
    launch("run the network", fused::fused_inference<T>, blueprint.tiling(), queue, op, blueprint);
  });
}

}  // namespace lamina::cuda
