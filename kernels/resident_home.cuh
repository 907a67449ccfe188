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

template <class Element>
__device__ __forceinline__ Quad make_quad(Element element) {
  return {{element(0), element(1), element(2), element(3)}};
}

/// Calls `use(i)` for i from 0 up to N or `count`, which is at least 1.
template <int N, class Use>
__device__ __forceinline__ void unrolled_until(int count, Use use) {
#pragma unroll
  for (int i = 0; i < N; ++i) {
    use(i);
    if (i + 1 == count) break;
  }
}

/// Some rows that go through the links together. The last quad is filled up with rows whose
/// values are finite and whose deltas are 0.
struct Band {
  int first_quad;  ///< In each plane.
  int rows;

  __device__ __forceinline__ int quads() const { return (rows + 3) >> 2; }
};

/// One place in consecutive planes: a row's floats, or a quad of rows.
template <class T>
class Across {
 public:
  /// `place` counts in T.
  __device__ __forceinline__ Across(int planes_at, int place, int plane_bytes = plan().plane_bytes)
      : at_(planes_at + place * int{sizeof(T)}), stride_(plane_bytes) {}

  __device__ __forceinline__ T& operator[](int plane) const {
    return *shared_at<T>(at_ + plane * stride_);
  }
  __device__ __forceinline__ void operator+=(int places) { at_ += places * int{sizeof(T)}; }
  /// Moves on to the next plane.
  __device__ __forceinline__ T take() {
    const T value = (*this)[0];
    at_ += stride_;
    return value;
  }

 private:
  int at_;
  int stride_;
};

__device__ __forceinline__ int rank_in_team(const Seating& seating) {
  return seating.by_warp ? lane() : threadIdx.x;
}

/// A thread's place in a Seating. A thread that has none gets a seat that no band reaches.
struct Seat {
  static constexpr int none = 1 << 20;

  int index;
  int part;

  __device__ __forceinline__ explicit Seat(const Seating& seating) {
    const unsigned rank = rank_in_team(seating);
    part = rank / seating.seats;
    index = rank % seating.seats + (seating.by_warp ? warp() * seating.seats : 0);
    if (part >= seating.parts) index = none;
  }
};

/// Sums over the lanes whose numbers are equal modulo `modulus`.
template <class T>
__device__ __forceinline__ T sum_over_lanes(T value, int modulus = 1) {
#pragma unroll
  for (int distance = modulus; distance < warp_lanes; distance *= 2) {
    value += __shfl_xor_sync(whole_warp, value, distance);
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
