#pragma once

// Gradients and updates. A tile belongs to one warp for both, so no barrier lies between them.

#include "resident/home.cuh"
#include "resident/sums.cuh"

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
      Pack<5> sums = fold_quarters(sum_slice(tile, exists, band, slice, slices));
#pragma unroll 1
      for (int distance = 4; distance < slices; distance *= 2) {
        unrolled<5>([&](int j) { sums[j] += __shfl_xor_sync(whole_warp, sums[j], distance); });
      }
      if (!exists || slice >= 4) continue;
      float* gradients = shared_at<float>(plan().gradients_at) + tile * Tile::floats + slice;
      if (!is_first_band) unrolled<5>([&](int j) { sums[j] += gradients[4 * j]; });
      unrolled<5>([&](int j) { gradients[4 * j] = sums[j]; });
    }
    __syncwarp();
  }

  /// In double, where the square of no float overflows.
  __device__ __forceinline__ double squared_gradients() const {
    double squares = 0;
    for_each_parameter([&](int at) {
      const double gradient = shared_at<float>(plan().gradients_at)[at];
      squares += gradient * gradient;
    });
    return sum_over_lanes(squares);
  }

  /// `scale` makes the gradients those of the mean loss.
  __device__ __forceinline__ void update(float scale) const {
    const UpdateRule rule = model().rule;
    const StepFactors factors = books().clock.factors;
    for_each_parameter([&](int at) {
      const auto in = [&](int array) -> float& { return shared_at<float>(array)[at]; };
      float weight = in(plan().weights_at);
      float first = rule.keeps_first ? in(plan().first_at) : 0;
      float second = rule.keeps_second ? in(plan().second_at) : 0;
      apply_update(rule, factors, scale * in(plan().gradients_at), weight, first, second);
      in(plan().weights_at) = weight;
      if (rule.keeps_first) in(plan().first_at) = first;
      if (rule.keeps_second) in(plan().second_at) = second;
    });
  }

 private:
  /// For each output, the sums for its four weights and then its bias.
  using TileSums = Pack<Tile::floats>;

  /// The sums for a tile's padding come from whichever planes follow, and are never used.
  __device__ __forceinline__ static TileSums sum_slice(int tile, bool exists, Band band, int slice,
                                                       int slices) {
    const Operands operands = shared_at<Operands>(plan().operands_at)[exists ? tile : 0];
    const int quads = exists ? band.quads() : 0;
    Across<Quad> inputs(operands.inputs_at, band.first_quad + slice);
    Across<Quad> deltas(operands.deltas_at, band.first_quad + slice);
    TileSums sums = {};
#pragma unroll 1
    for (int quad = slice; quad < quads; quad += slices, inputs += slices, deltas += slices) {
      Quad x[4];
      unrolled<4>([&](int j) { x[j] = inputs[j]; });
      unrolled_until<4>(operands.outputs, [&](int i) {
        const Quad delta = deltas[i];
        unrolled<4>([&](int row) {
          unrolled<4>([&](int j) { sums[5 * i + j] += delta[row] * x[j][row]; });
          sums[5 * i + 4] += delta[row];
        });
      });
    }
    return sums;
  }

  template <class Use>
  __device__ __forceinline__ void for_each_parameter(Use use) const {
    const bool* is_live = shared_at<bool>(plan().is_live_at);
#pragma unroll 1
    for (int at = first_ * Tile::floats + lane(); at < end_ * Tile::floats; at += warp_lanes) {
      if (is_live[at]) use(at);
    }
  }

  int first_;
  int end_;
};

}  // namespace lamina::cuda::resident
