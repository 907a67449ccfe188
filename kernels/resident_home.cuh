#pragma once

// A model's home in shared memory, and moving in and out of it.

#include "launch.cuh"
#include "reduce.cuh"
#include "resident.h"

namespace lamina::cuda::resident {

template <class T>
__device__ __forceinline__ T* shared_at(int bytes) {
  return reinterpret_cast<T*>(static_cast<char*>(dynamic_shared()) + bytes);
}

__device__ __forceinline__ const Tenant& tenant() { return shared_at<Header>(0)->tenant; }
__device__ __forceinline__ const Resident& model() { return tenant().model; }
__device__ __forceinline__ const Floorplan& plan() { return tenant().plan; }
__device__ __forceinline__ Books& books() { return shared_at<Header>(0)->books; }

__device__ __forceinline__ int lane() { return threadIdx.x % warp_lanes; }
__device__ __forceinline__ int warp() { return threadIdx.x / warp_lanes; }

__device__ __forceinline__ int lesser(int a, int b) { return a < b ? a : b; }

/// Some consecutive records.
struct Band {
  int first;
  int rows;

  __device__ __forceinline__ Quad* record(int row) const {
    return shared_at<Quad>(plan().at.records) + (first + row) * plan().record_quads;
  }
  /// Only where the rows have weights.
  __device__ __forceinline__ float& weight(int row) const {
    return shared_at<float>(plan().at.row_weights)[first + row];
  }
};

/// Sums over the lanes that differ only in the bits from `from` up to, but not with, `until`.
template <class T>
__device__ __forceinline__ T sum_over_lanes(T value, int from = 1, int until = warp_lanes) {
#pragma unroll
  for (int distance = from; distance < warp_lanes; distance *= 2) {
    if (distance < until) value += __shfl_xor_sync(whole_warp, value, distance);
  }
  return value;
}

/// Of two lanes `distance` apart, the lower gets the sums of both their first halves and the upper
/// those of their second halves. That takes half the shuffles of giving both lanes all the sums.
template <int N>
__device__ __forceinline__ Pack<N / 2> fold(const Pack<N>& values, int distance) {
  const bool upper = (lane() & distance) != 0;
  return make_pack<N / 2>([&](int i) {
    const float kept = upper ? values[i + N / 2] : values[i];
    const float given = upper ? values[i] : values[i + N / 2];
    return kept + __shfl_xor_sync(whole_warp, given, distance);
  });
}

/// Sums `values` over each four lanes, of which lane i gets the i-th quarter.
template <int N>
__device__ __forceinline__ Pack<N / 4> fold_quarters(const Pack<N>& values) {
  return fold(fold(values, 2), 1);
}

/// One float of a link's tiles.
struct Slot {
  static constexpr int padding = -1;

  int index;   ///< Among the floats of all tiles.
  int offset;  ///< In the flat buffers, or `padding`.
  bool trains;
};

/// Shares out the calls of `use(slot)` over the block.
template <class Use>
__device__ __forceinline__ void for_each_slot(Use use) {
  for (int i = 0; i < model().chain.depth; ++i) {
    const Link& link = model().chain.links[i];
    const Wiring& wiring = plan().links[i];
    const unsigned floats = wiring.output_quads * wiring.input_quads * Tile::floats;
#pragma unroll 1
    for (unsigned at = threadIdx.x; at < floats; at += blockDim.x) {
      const unsigned tile = at / Tile::floats;
      const int quad = at % Tile::floats / 4;
      const int output = tile / wiring.input_quads * 4 + at % 4;
      const int first_input = tile % wiring.input_quads * 4;
      const bool is_bias = quad == 4;
      const bool exists = output < link.outputs &&
                          (is_bias ? first_input == 0 && link.bias != Link::no_bias
                                   : first_input + quad < link.inputs);
      const int offset =
          is_bias ? link.bias + output : link.weight + output * link.stride + first_input + quad;
      use(Slot{wiring.first_tile * Tile::floats + static_cast<int>(at),
               exists ? offset : Slot::padding, link.trains});
    }
  }
}

/// A barrier must follow before anything reads tenant().
__device__ __forceinline__ void copy_tenant(const Tenant& source) {
  for (unsigned at = threadIdx.x; at < sizeof source / sizeof(uint4); at += blockDim.x) {
    shared_at<uint4>(0)[at] = reinterpret_cast<const uint4*>(&source)[at];
  }
}

__device__ __forceinline__ void load_parameters() {
  const auto& at = plan().at;
  for_each_slot([](Slot slot) {
    const auto fill = [&](int array, const float* flat) {
      shared_at<float>(array)[slot.index] = slot.offset == Slot::padding ? 0 : flat[slot.offset];
    };
    fill(plan().at.weights, model().chain.parameters);
    if (!slot.trains) return;
    if (model().rule.keeps_first) fill(plan().at.first, model().first);
    if (model().rule.keeps_second) fill(plan().at.second, model().second);
    shared_at<bool>(plan().at.is_live)[slot.index] = slot.offset != Slot::padding;
  });

  const Chain& chain = model().chain;
  for (int i = chain.first_trained; i < chain.depth; ++i) {
    const Wiring& wiring = plan().links[i];
    const int tiles = chain.links[i].trains ? wiring.output_quads * wiring.input_quads : 0;
#pragma unroll 1
    for (int tile = threadIdx.x; tile < tiles; tile += blockDim.x) {
      shared_at<Operands>(at.operands)[wiring.first_tile + tile] = {
          static_cast<std::uint16_t>(wiring.inputs + tile % wiring.input_quads),
          static_cast<std::uint16_t>(wiring.deltas + tile / wiring.input_quads)};
    }
  }

#pragma unroll 1
  for (int col = threadIdx.x; col < chain.outputs(); col += blockDim.x) {
    shared_at<float>(at.columns)[col] = chain.loss_columns ? chain.loss_columns[col] : 1;
  }
}

/// Writes an array over the trained tiles, times `factor`, to a flat buffer if there is one.
__device__ __forceinline__ void save(Slot slot, int array, float* flat, float factor = 1) {
  if (flat == nullptr || !slot.trains || slot.offset == Slot::padding) return;
  flat[slot.offset] = shared_at<float>(array)[slot.index] * factor;
}

}  // namespace lamina::cuda::resident
