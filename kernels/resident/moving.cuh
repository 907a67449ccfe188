#pragma once

// Moving a model into shared memory and out of it. Every thread of the block takes part.

#include "resident/home.cuh"

namespace lamina::cuda::resident {

__device__ __forceinline__ int first_tile(const Wiring& link) {
  return (link.tiles_at - plan().weights_at) / int{sizeof(Tile)};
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
    const unsigned floats = wiring.tiles() * Tile::floats;
#pragma unroll 1
    for (unsigned at = threadIdx.x; at < floats; at += blockDim.x) {
      const unsigned tile = at / Tile::floats;
      const int quad = at % Tile::floats / 4;
      const int output = tile / wiring.tiles_across * 4 + at % 4;
      const int first_input = tile % wiring.tiles_across * 4;
      const bool is_bias = quad == 4;
      const bool exists =
          output < link.outputs && (is_bias ? first_input == 0 && link.bias != Link::no_bias
                                            : first_input + quad < link.inputs);
      const int offset =
          is_bias ? link.bias + output : link.weight + output * link.stride + first_input + quad;
      use(Slot{first_tile(wiring) * Tile::floats + static_cast<int>(at),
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
  for_each_slot([](Slot slot) {
    const auto fill = [&](int array, const float* flat) {
      shared_at<float>(array)[slot.index] = slot.offset == Slot::padding ? 0 : flat[slot.offset];
    };
    fill(plan().weights_at, model().chain.parameters);
    if (!slot.trains) return;
    if (model().rule.keeps_first) fill(plan().first_at, model().first);
    if (model().rule.keeps_second) fill(plan().second_at, model().second);
    shared_at<bool>(plan().is_live_at)[slot.index] = slot.offset != Slot::padding;
  });
}

__device__ __forceinline__ void list_operands() {
  const Chain& chain = model().chain;
  for (int i = chain.first_trained; i < chain.depth; ++i) {
    const Wiring& wiring = plan().links[i];
    const int tiles = chain.links[i].trains ? wiring.tiles() : 0;
#pragma unroll 1
    for (int tile = threadIdx.x; tile < tiles; tile += blockDim.x) {
      const int input = tile % wiring.tiles_across * 4;
      const int output = tile / wiring.tiles_across * 4;
      shared_at<Operands>(plan().operands_at)[first_tile(wiring) + tile] = {
          wiring.inputs_at + input * plan().plane_bytes,
          wiring.deltas_at + output * plan().plane_bytes, lesser(wiring.outputs - output, 4)};
    }
  }
}

__device__ __forceinline__ void load_loss_columns() {
  const Chain& chain = model().chain;
#pragma unroll 1
  for (int col = threadIdx.x; col < chain.outputs(); col += blockDim.x) {
    shared_at<float>(plan().columns_at)[col] = chain.loss_columns ? chain.loss_columns[col] : 1;
  }
}

/// Writes an array over the trained tiles, times `factor`, to a flat buffer if there is one.
__device__ __forceinline__ void save(Slot slot, int array, float* flat, float factor = 1) {
  if (flat == nullptr || !slot.trains || slot.offset == Slot::padding) return;
  flat[slot.offset] = shared_at<float>(array)[slot.index] * factor;
}

}  // namespace lamina::cuda::resident
