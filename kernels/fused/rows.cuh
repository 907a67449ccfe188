#pragma once

// The two ends of the chain, where each warp works on one band: rows in, and the loss out.

#include "batch.cuh"
#include "fused/warp.cuh"
#include "loss.cuh"

namespace lamina::cuda::fused {

/// It ends in a barrier.
__device__ __forceinline__ void keep_cursor(const Warp& warp) {
  if (thread_rank() == 0) *shared<Cursor>(warp.blueprint.cursor) = *warp.batch.cursor;
  __syncthreads();
}

/// Brings a band's features and targets from global memory while the block works. They use the
/// inlet by turns, and each lane reads only what it copied, so they need no barrier.
class Feed {
 public:
  __device__ __forceinline__ explicit Feed(const Warp& warp) : warp_(warp) {}

  /// Moves on to a slab, if there is one. The last row of the batch fills its spare rows.
  __device__ __forceinline__ void fetch_features(RowNumber slab) {
    const RowNumber rows = warp_.rows();
    if (!warp_.has_band() || slab >= rows) return;
    // The lanes of a row find both their sources at once.
    const RowNumber row = slab + quad_row(warp_.index, threadIdx.x % 2);
    const Cursor& cursor = warp_.cursor();
    const RowNumber source = cursor.shuffle(cursor.position + (row < rows ? row : rows - 1));
    unrolled<2>([&](int part) { sources_[part] = from_lane(part, source); });
    fetch(cursor.features, warp_.chain.inputs());
  }

  /// Makes the features the first link's input.
  template <class T>
  __device__ __forceinline__ void unload_features() const {
    if (!warp_.has_band()) return;
    const Station& first = warp_.blueprint.stations[0];
    const int cols = warp_.chain.inputs();
    ptx::cp_async_wait();
#pragma unroll 1
    for (int tile = 0; tile < first.input_tiles(); ++tile) {
      Tile features = landed(tile, warp_.chain.feature_scaling, warp_.blueprint.feature_scaling);
      if ((tile + 1) * tile_size > cols) features = trimmed(features, cols - quad_col(tile));
      store_fragment(warp_.slab(first.input).at(warp_.index, tile), rounded<T>(features));
    }
  }

  __device__ __forceinline__ void fetch_targets() {
    if (!warp_.has_band()) return;
    fetch(warp_.cursor().targets, warp_.chain.target_columns());
    if (!warp_.batch.weighted) return;
    const Cursor::Source weights = warp_.cursor().weights;
    unrolled<2>([&](int part) { weights_[part] = weights.data[sources_[part] * weights.stride]; });
  }

  // Once the targets have landed. Columns past the end hold anything.
  __device__ __forceinline__ Tile targets(int tile) const {
    return landed(tile, warp_.chain.target_scaling, warp_.blueprint.target_scaling);
  }
  __device__ __forceinline__ float label(int part) const {
    return from_lane(0, *shared(inlet(0, part)));
  }
  __device__ __forceinline__ float weight(int part) const { return weights_[part]; }

 private:
  template <class Value>
  static __device__ __forceinline__ Value from_lane(int of_row, Value value) {
    return __shfl_sync(whole_warp, value, 4 * lane_row() + of_row);
  }

  __device__ __forceinline__ int inlet(int tile, int part) const {
    return warp_.slab(warp_.blueprint.inlet).at(warp_.index, 2 * tile + part) + 16 * lane();
  }

  __device__ __forceinline__ Tile landed(int tile, Affine scaling, SharedAffine kept) const {
    const Tile raw = make_tile([&](int part) { return load<4>(shared(inlet(tile, part))); });
    if (!scaling.factor) return raw;
    const Quad offset = load<4>(warp_.affine(kept).offset + quad_col(tile));
    const Quad factor = load<4>(warp_.affine(kept).factor + quad_col(tile));
    return make_tile([&](int part) { return scaled(raw.parts[part], offset, factor); });
  }

  __device__ __forceinline__ void fetch(Cursor::Source source, int cols) const {
    const bool aligned = has_aligned_rows(source.data, source.stride);
    int left = cols - quad_col(0);
    int at = inlet(0, 0);
    const float* from[2];
    unrolled<2>(
        [&](int part) { from[part] = source.data + sources_[part] * source.stride + quad_col(0); });
#pragma unroll 1
    for (; left > 0; left -= tile_size, at += float_tile_bytes) {
      if (aligned && left >= 4) {
        unrolled<2>([&](int part) { ptx::cp_async<4>(at + part * tile_bytes, from[part]); });
      } else {
        unrolled<8>([&](int i) {
          const int part = i % 2;
          const int col = (i / 2 + lane_row() / 2) % 4;  // Rows two apart share their banks.
          if (col < left) ptx::cp_async<1>(at + part * tile_bytes + 4 * col, from[part] + col);
        });
      }
      unrolled<2>([&](int part) { from[part] += tile_size; });
    }
  }

  const Warp& warp_;
  RowNumber sources_[2] = {};  // The rows of the data set that this lane's two rows come from.
  float weights_[2] = {1, 1};
};

/// How many columns this lane's row in a part of its band has, as for_each_row would say.
__device__ __forceinline__ int live_cols(const Warp& warp, RowNumber slab, int part) {
  return slab + quad_row(warp.index, part) < warp.rows() ? warp.chain.outputs() : 0;
}

/// Calls `use` with a rule whose kind the compiler knows, so that it is tested once for each tile.
template <class Use>
__device__ __forceinline__ Tile with_elementwise_rule(const LossRule& rule, Use use) {
  if (rule.kind == LossKind::mse) return use(LossRule{LossKind::mse});
  if (rule.kind == LossKind::bce) return use(LossRule{LossKind::bce});
  if (rule.kind == LossKind::l1) return use(LossRule{LossKind::l1});
  return use(LossRule{LossKind::huber, rule.delta});
}

/// Tallies the warp's band, and calls `use(tile, slopes)` for each tile of its outputs. The slopes
/// are times `factor` and the row's weight, and 0 in the padding.
template <class Use>
__device__ __forceinline__ void score_band(const Warp& warp, const Feed& feed, RowNumber slab,
                                           float factor, Tally& tally, Use use) {
  if (!warp.has_band()) return;
  const LossRule& rule = warp.chain.loss;
  const float* columns = shared(warp.blueprint.loss_columns);
  const int cols[2] = {live_cols(warp, slab, 0), live_cols(warp, slab, 1)};
  const auto outputs = [&](int part, int col) { return warp.output_row(warp.index, part) + col; };
  ptx::cp_async_wait();

  // Cross-entropy goes row by row, and leaves its slopes in place of the outputs.
  const bool by_rows = rule.kind == LossKind::cross_entropy;
  if (by_rows) {
    const ComputeLoss op = {
        .rule = rule, .outputs = warp.outputs(warp.index), .targets = {}, .columns = columns};
    unrolled<2>([&](int part) {
      const auto keep = [&](int col, const Quad& slopes) { store(outputs(part, col), slopes); };
      cross_entropy_slopes<float, Within::warp>(op, quad_row(0, part), cols[part], feed.label(part),
                                                feed.weight(part), factor, tally, keep);
    });
  }

#pragma unroll 1
  for (int tile = 0; tile * tile_size < warp.chain.outputs(); ++tile) {
    const int col = quad_col(tile);
    const Tile found = make_tile(
        [&](int part) { return col < cols[part] ? load<4>(outputs(part, col)) : Quad{}; });
    if (by_rows) {
      use(tile, found);
      continue;
    }
    const Tile targets = feed.targets(tile);
    const Quad column = load<4>(columns + col);
    use(tile, with_elementwise_rule(rule, [&](const LossRule& known) {
          return make_tile([&](int part) {
            return elementwise_slopes(known, found.parts[part], targets.parts[part], column,
                                      cols[part] - col, feed.weight(part), factor, tally);
          });
        }));
  }
}

/// For the end of a kernel, since it takes over shared memory.
__device__ __forceinline__ void finish(const Warp& warp, Tally& tally) {
  __syncthreads();
  tally.finish(warp.batch.totals, *shared<Tally::Space>(0));
}

}  // namespace lamina::cuda::fused
