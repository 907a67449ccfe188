#pragma once

// Gradients and updates. A tile belongs to one warp for both, so no barrier lies between them.

#include "resident_home.cuh"

namespace lamina::cuda::resident {

/// The trained tiles of this thread's warp. All its lanes must make the same calls.
class OwnTiles {
 public:
  __device__ __forceinline__ OwnTiles()
      : first_(warp() * plan().warp_tiles),
        end_(lesser(first_ + plan().warp_tiles, plan().trained_tiles)) {}

  __device__ __forceinline__ bool empty() const { return first_ >= end_; }

  /// Adds a band's gradients to those of the bands before it in the batch.
  __device__ __forceinline__ void add_gradients(Band band, bool is_first_band) const {
    const int slices = 1 << plan().slices_log2;
    const int slice = lane() & (slices - 1);
    const int own = lane() >> plan().slices_log2;
    const int together = warp_lanes >> plan().slices_log2;
#pragma unroll 1
    for (int tile = first_ + own; tile - own < end_; tile += together) {
      const bool exists = tile < end_;
      Pack<5> sums = fold_quarters(exists ? sum_slice(tile, band, slice, slices) : TileSums{});
      unrolled<5>([&](int j) { sums[j] = sum_over_lanes(sums[j], 4, 8); });
      for (int distance = 8; distance < slices; distance *= 2) {
        unrolled<5>([&](int j) { sums[j] += __shfl_xor_sync(whole_warp, sums[j], distance); });
      }
      if (!exists || slice >= 4) continue;
      float* gradients = shared_at<float>(plan().at.gradients) + tile * Tile::floats + slice;
      if (!is_first_band) unrolled<5>([&](int j) { sums[j] += gradients[4 * j]; });
      unrolled<5>([&](int j) { gradients[4 * j] = sums[j]; });
    }
    __syncwarp();
  }

  /// In double, where the square of no float overflows.
  __device__ __forceinline__ double squared_gradients() const {
    double squares = 0;
    for_each_parameter([&](int at) {
      const double gradient = shared_at<float>(plan().at.gradients)[at];
      squares += gradient * gradient;
    });
    return sum_over_lanes(squares);
  }

  /// `scale` makes the gradients those of the mean loss.
  __device__ __forceinline__ void update(float scale) const {
    const UpdateRule rule = model().rule;
    const StepFactors factors = books().clock.factors;
    const auto arrays = plan().at;
    for_each_parameter([&](int at) {
      const auto in = [&](int array) -> float& { return shared_at<float>(array)[at]; };
      float weight = in(arrays.weights);
      float first = rule.keeps_first ? in(arrays.first) : 0;
      float second = rule.keeps_second ? in(arrays.second) : 0;
      apply_update(rule, factors, scale * in(arrays.gradients), weight, first, second);
      in(arrays.weights) = weight;
      if (rule.keeps_first) in(arrays.first) = first;
      if (rule.keeps_second) in(arrays.second) = second;
    });
  }

 private:
  /// For each output, the sums for its four weights and then its bias.
  using TileSums = Pack<Tile::floats>;

  __device__ __forceinline__ static TileSums sum_slice(int tile, Band band, int slice, int slices) {
    const Operands operands = shared_at<Operands>(plan().at.operands)[tile];
    const int stride = slices * plan().record_quads;
    const Quad* inputs = band.record(slice) + operands.inputs;
    const Quad* deltas = band.record(slice) + operands.deltas;
    const Quad* const end = band.record(band.rows);
    TileSums sums = {};
#pragma unroll 1
    for (; inputs < end; inputs += stride, deltas += stride) {
      const Quad x = *inputs;
      const Quad delta = *deltas;
      unrolled<4>([&](int i) {
        unrolled<4>([&](int j) { sums[5 * i + j] += delta[i] * x[j]; });
        sums[5 * i + 4] += delta[i];
      });
    }
    return sums;
  }

  template <class Use>
  __device__ __forceinline__ void for_each_parameter(Use use) const {
    const bool* is_live = shared_at<bool>(plan().at.is_live);
#pragma unroll 1
    for (int at = first_ * Tile::floats + lane(); at < end_ * Tile::floats; at += warp_lanes) {
      if (is_live[at]) use(at);
    }
  }

  int first_;
  int end_;
};

}  // namespace lamina::cuda::resident
