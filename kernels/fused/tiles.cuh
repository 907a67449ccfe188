#pragma once

// Tiles in registers and in shared memory, and their products.
//
// mma gives lane t of a row the columns 2t, 2t + 1, 2t + 8 and 2t + 9. These kernels let those
// stand for 4t to 4t + 3, in every tile alike, so that a lane holds a Pack of neighbours: one
// access to global memory, or one call of Philox. The rows of a weight matrix are the next tile's
// columns, and are reordered to match.
//
// In shared memory a tile is its four 8 x 8 quarters end to end. ldmatrix reads a quarter from one
// row of banks whether it transposes or not, so there is no padding and there are no conflicts.

#include "fused/blueprint.cuh"
#include "ptx.cuh"

namespace lamina::cuda::fused {

using Quad = Pack<4>;

__device__ __forceinline__ int lane_row() { return threadIdx.y % 8; }
__device__ __forceinline__ int lane() { return 4 * lane_row() + threadIdx.x; }

/// Of this lane's quad in a tile's upper part, 0, or its lower, 1.
__device__ __forceinline__ int quad_row(int tile, int part) {
  return tile * tile_size + 8 * part + lane_row();
}
__device__ __forceinline__ int quad_col(int tile) { return tile * tile_size + 4 * threadIdx.x; }

/// The same for a tile of weights, or of their gradients.
__device__ __forceinline__ int weight_row(int tile, int part) {
  return tile * tile_size + lane_row() / 2 * 4 + 2 * part + lane_row() % 2;
}

template <class U = float>
__device__ __forceinline__ U* shared(int at) {
  return reinterpret_cast<U*>(static_cast<char*>(dynamic_shared()) + at);
}

/// A lane's share of a tile of floats: a quad from each part.
struct Tile {
  Quad parts[2];
};

template <class Make>
__device__ __forceinline__ Tile make_tile(Make quad) {
  return {{quad(0), quad(1)}};
}

/// Zeroes all but the first `count` elements of each quad.
__device__ __forceinline__ Tile trimmed(const Tile& tile, int count) {
  return make_tile([&](int part) {
    return make_pack<4>([&](int i) { return i < count ? tile.parts[part][i] : 0.0f; });
  });
}

/// A lane's share of a tile of 16-bit elements: a pair from each quarter, column by column.
struct Fragment {
  unsigned pairs[4];
};

template <class Make>
__device__ __forceinline__ Fragment make_fragment(Make pair) {
  return {{pair(0), pair(1), pair(2), pair(3)}};
}

template <class T>
using Pair = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;

template <class To, class From>
__device__ __forceinline__ To same_bits(From from) {
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

template <class T>
__device__ __forceinline__ unsigned rounded_pair(float first, float second) {
  if constexpr (std::is_same_v<T, __half>) {
    return same_bits<unsigned>(__floats2half2_rn(first, second));
  } else {
    return same_bits<unsigned>(__floats2bfloat162_rn(first, second));
  }
}

template <class Round>
__device__ __forceinline__ Fragment narrowed(const Tile& tile, Round round) {
  return make_fragment([&](int quarter) {
    const Quad& quad = tile.parts[quarter % 2];
    return round(quad[quarter / 2 * 2], quad[quarter / 2 * 2 + 1]);
  });
}

template <class T>
__device__ __forceinline__ Fragment rounded(const Tile& tile) {
  return narrowed(tile, [](float a, float b) { return rounded_pair<T>(a, b); });
}

template <class T>
__device__ __forceinline__ Fragment rectified(const Tile& tile) {
  return narrowed(tile, [](float a, float b) { return ptx::cvt_relu<T>(a, b); });
}

/// Element by element.
template <class T>
__device__ __forceinline__ Fragment times(const Fragment& a, const Fragment& b) {
  return make_fragment([&](int i) {
    return same_bits<unsigned>(
        __hmul2(same_bits<Pair<T>>(a.pairs[i]), same_bits<Pair<T>>(b.pairs[i])));
  });
}

/// `a` where `gate` is not 0, and 0 elsewhere. Zero has the same bits in both 16-bit types, and
/// only fp16 can be compared on sm_80.
__device__ __forceinline__ Fragment gated(const Fragment& a, const Fragment& gate) {
  return make_fragment([&](int i) {
    return a.pairs[i] & __hneu2_mask(same_bits<__half2>(gate.pairs[i]), same_bits<__half2>(0U));
  });
}

__device__ __forceinline__ void store_fragment(int at, const Fragment& fragment) {
  ptx::stmatrix(at, lane(), fragment.pairs);
}

__device__ __forceinline__ Fragment load_fragment(int at) {
  Fragment fragment;
  ptx::ldmatrix<false>(fragment.pairs, at + 16 * lane());
  return fragment;
}

/// Tiles in shared memory.
struct Tiles {
  int start;
  int row_bytes;

  [[nodiscard]] __device__ __forceinline__ int at(int row, int col) const {
    return start + row * row_bytes + col * tile_bytes;
  }
  [[nodiscard]] __device__ __forceinline__ Tiles from(const Patch& patch) const {
    return {at(patch.row, patch.col), row_bytes};
  }
};

/// Which way through a stored matrix a product's sum runs.
enum class Along { rows, cols };

/// One factor of a product, as a patch reads it: from row or column `first`, and the one after it.
template <Along along, bool is_left>
class Operand {
 public:
  __device__ __forceinline__ Operand(Tiles tiles, int first)
      : tiles_{(along == Along::rows ? tiles.at(first, 0) : tiles.at(0, first)) + 16 * source(),
               tiles.row_bytes} {}

  __device__ __forceinline__ Fragment load(int which, int step) const {
    Fragment fragment;
    ptx::ldmatrix<along == Along::cols>(
        fragment.pairs, along == Along::rows ? tiles_.at(which, step) : tiles_.at(step, which));
    return fragment;
  }

 private:
  // mma takes the quarters of its left factor column by column, and those of its right one row by
  // row. That swaps the middle two, and so does transposing.
  static __device__ __forceinline__ int source() {
    const int own = lane();
    return is_left == (along == Along::rows) ? own : (own & 7) | (own & 8) << 1 | (own & 16) >> 1;
  }

  Tiles tiles_;
};

template <Along along>
using Left = Operand<along, true>;
template <Along along>
using Right = Operand<along, false>;

using Products = Tile[patch_size][patch_size];

/// A patch's size, for code that is unrolled over its tiles.
template <int Height, int Width>
struct Shape {
  static constexpr int height = Height;
  static constexpr int width = Width;

  template <class Use>
  static __device__ __forceinline__ void for_each_tile(Use use) {
    unrolled<height * width>([&](int i) { use(i / width, i % width); });
  }
};

template <class Use>
__device__ __forceinline__ void with_shape(const Patch& patch, Use use) {
  if (patch.height == 2) return patch.width == 2 ? use(Shape<2, 2>{}) : use(Shape<2, 1>{});
  return patch.width == 2 ? use(Shape<1, 2>{}) : use(Shape<1, 1>{});
}

/// Adds the tiles at one step of the factors to a patch of their product. `see(i, fragment)` is
/// shown those of the left one.
template <class T, class S, class A, class B, class See>
__device__ __forceinline__ void multiply_add(Products& sums, A left, B right, int step, See see) {
  Fragment lefts[S::height];
  Fragment rights[S::width];
  unrolled<S::height>([&](int i) { lefts[i] = left.load(i, step); });
  unrolled<S::width>([&](int j) { rights[j] = right.load(j, step); });
  S::for_each_tile([&](int i, int j) {
    auto& [upper, lower] = sums[i][j].parts;
    for (int k = 0; k < 4; k += 2) {
      ptx::mma<T>(upper[k], upper[k + 1], lower[k], lower[k + 1], lefts[i].pairs,
                  rights[j].pairs[k], rights[j].pairs[k + 1]);
    }
  });
  unrolled<S::height>([&](int i) { see(i, lefts[i]); });
}

/// Adds a whole product that is `steps` tiles deep. The first step stands apart, so that the sums
/// need not be copied into place before it.
template <class T, class S, class A, class B>
__device__ __forceinline__ void add_product(Products& sums, A left, B right, int steps) {
  const auto ignore = [](int, const Fragment&) {};
  multiply_add<T, S>(sums, left, right, 0, ignore);
#pragma unroll 1
  for (int step = 1; step < steps; ++step) multiply_add<T, S>(sums, left, right, step, ignore);
}

}  // namespace lamina::cuda::fused
