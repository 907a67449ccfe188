#pragma once

// The weight gradients of a fused step, summed over all of a block's slabs.

#include "fused/warp.cuh"

namespace lamina::cuda::fused {

/// A warp's patches of the weight gradients, which stay in its registers for the whole kernel.
/// Registers cannot be indexed, so their number is fixed, and the blueprint says what each slot
/// holds.
template <class T>
class Gradients {
 public:
  __device__ __forceinline__ explicit Gradients(const Warp& warp) : warp_(warp) {}

  /// Adds each link's deltaᵀ input for the slab.
  __device__ __forceinline__ void add_slab() {
    for_each_slot([&](const GradientSlot& slot, Products& weights, float& bias) {
      with_shape(slot.patch, [&]<class S>(S) {
        if (!slot.with_bias) return add<S>(slot, weights, [](int, const Fragment&) {});
        // A bias is a weight whose input is 1. Even columns sum the patch's upper tile and odd ones
        // its lower. So the four lanes of a row get the same four sums, and keep one each.
        Quad sums = {};
        add<S>(slot, weights, [&](int i, const Fragment& delta) {
          const unsigned ones = lane_row() % 2 == i ? rounded_pair<T>(1, 1) : 0;
          ptx::mma<T>(sums[0], sums[1], sums[2], sums[3], delta.pairs, ones, ones);
        });
        const float upper = bias_tile() == 0 ? sums[0] : sums[1];
        const float lower = bias_tile() == 0 ? sums[2] : sums[3];
        bias += bias_part() == 0 ? upper : lower;
      });
    });
  }

  /// Writes them, times a factor. Returns 0 if they are finite, and otherwise NaN.
  __device__ __forceinline__ float write(float* gradients, float factor) {
    float overflow = 0;
    const auto watched = [&](float gradient) {
      overflow += 0 * gradient;
      return gradient;
    };
    for_each_slot([&](const GradientSlot& slot, Products& weights, float& bias) {
      const Link& link = warp_.chain.links[slot.link];
      const Patch& patch = slot.patch;
      Shape<patch_size, patch_size>::for_each_tile([&](int i, int j) {
        if (i >= patch.height || j >= patch.width) return;
        unrolled<2>([&](int part) {
          const int row = weight_row(patch.row + i, part);
          const int col = quad_col(patch.col + j);
          if (row >= link.outputs || col >= link.inputs) return;
          const Quad& sums = weights[i][j].parts[part];
          store(gradients + link.weight + row * link.stride + col,
                make_pack<4>([&](int k) { return watched(sums[k] * factor); }));
        });
      });
      const int row = weight_row(patch.row + bias_tile(), bias_part());
      if (slot.with_bias && bias_tile() < patch.height && row < link.outputs)
        gradients[link.bias + row] = watched(bias * factor);
    });
    return overflow;
  }

 private:
  static __device__ __forceinline__ int bias_tile() { return threadIdx.x / 2; }
  static __device__ __forceinline__ int bias_part() { return threadIdx.x % 2; }

  template <class S, class See>
  __device__ __forceinline__ void add(const GradientSlot& slot, Products& weights, See see) const {
    const Station& station = warp_.blueprint.stations[slot.link];
    const Left<Along::cols> deltas(warp_.slab(station.delta), slot.patch.row);
    const Right<Along::cols> inputs(warp_.slab(station.input), slot.patch.col);
    int band = 0;
#pragma unroll 1
    do multiply_add<T, S>(weights, deltas, inputs, band, see);
    while (++band < warp_.blueprint.bands);
  }

  template <class Use>
  __device__ __forceinline__ void for_each_slot(Use use) {
    unrolled<gradient_slots>([&](int i) {
      const GradientSlot& slot = warp_.blueprint.slots[warp_.index][i];
      if (slot.patch.height > 0) use(slot, weights_[i], biases_[i]);
    });
  }

  const Warp& warp_;
  Products weights_[gradient_slots] = {};
  float biases_[gradient_slots] = {};
};

}  // namespace lamina::cuda::fused
