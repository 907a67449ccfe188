#pragma once

// A slab's way through the links, forward and back. Each link is a product from shared memory to
// shared memory that all the warps share, and ends in a barrier.

#include "fused/warp.cuh"
#include "mask.cuh"

namespace lamina::cuda::fused {

/// Copies a vector that may be absent, and pads it to whole tiles.
__device__ __forceinline__ void keep_vector(int at, const float* vector, int cols,
                                            float otherwise) {
  const int col = thread_rank();
  if (col < round_up(cols, tile_size))
    shared(at)[col] = vector && col < cols ? vector[col] : otherwise;
}

__device__ __forceinline__ void keep_affine(SharedAffine at, Affine affine, int cols) {
  keep_vector(at.offset, affine.offset, cols, 0);
  keep_vector(at.factor, affine.factor, cols, 1);
}

template <class T>
__device__ __forceinline__ void keep_weights(const Warp& warp, const Link& link,
                                             const Station& station) {
  const float* parameters = warp.chain.parameters;
  keep_vector(station.bias, link.bias == Link::no_bias ? nullptr : parameters + link.bias,
              link.outputs, 0);
  const int cols = station.input_tiles();
#pragma unroll 2
  for (int tile = warp.index; tile < station.output_tiles() * cols; tile += block_warps) {
    const Tile weights = make_tile([&](int part) {
      const int row = weight_row(tile / cols, part);
      const int col = quad_col(tile % cols);
      if (row >= link.outputs || col >= link.inputs) return Quad{};
      return load<4>(parameters + link.weight + row * link.stride + col);
    });
    store_fragment(station.weights + tile * tile_bytes, rounded<T>(weights));
  }
}

/// Brings in all that a block reads more than once, but for the cursor. It ends in a barrier.
template <class T>
__device__ __forceinline__ void keep_constants(const Warp& warp, Affine target_scaling) {
  const Chain& chain = warp.chain;
  keep_affine(warp.blueprint.feature_scaling, chain.feature_scaling, chain.inputs());
  keep_affine(warp.blueprint.target_scaling, target_scaling, chain.outputs());
  keep_vector(warp.blueprint.loss_columns, chain.loss_columns, chain.outputs(), 1);
  for (int i = 0; i < chain.depth; ++i)
    keep_weights<T>(warp, chain.links[i], warp.blueprint.stations[i]);
  __syncthreads();
}

/// What the forward pass knows in training, and in inference does without.
struct Training {
  Index step;
  RowNumber first_row;  ///< Of the slab, in the batch.
};
struct Inferring {};

/// Turns a tile of products into the link's outputs, and in training keeps their slopes.
template <class T, class Mode>
__device__ __forceinline__ void activate(const Warp& warp, int index, Mode mode, Tile tile,
                                         int band, int col) {
  const Link& link = warp.chain.links[index];
  const Station& station = warp.blueprint.stations[index];
  Tile slopes;
  with_formula<float>(link.activation, [&](auto formula) {
    unrolled<8>([&](int i) {
      float& x = tile.parts[i / 4][i % 4];
      slopes.parts[i / 4][i % 4] = formula.slope(x);
      x = formula.value(x);
    });
  });

  if constexpr (std::is_same_v<Mode, Training>) {
    if (link.drops) {
      const DropoutRule rule = link.dropout;  // Or each element would load the scale again.
      unrolled<2>([&](int part) {
        const Quad factors = dropout_factors(rule, mode.step, mode.first_row + quad_row(band, part),
                                             quad_col(col) / 4);
        unrolled<4>([&](int i) {
          tile.parts[part][i] *= factors[i];
          slopes.parts[part][i] *= factors[i];
        });
      });
    }
    store_fragment(warp.slab(station.slopes).at(band, col), rounded<T>(slopes));
  }

  if (index + 1 < warp.chain.depth) {
    store_fragment(warp.slab(station.output).at(band, col), rounded<T>(tile));
  } else {
    unrolled<2>(
        [&](int part) { store(warp.output_row(band, part) + quad_col(col), tile.parts[part]); });
  }
}

/// The same for a patch. The tiles take turns in the first one's registers, so that the code of the
/// formulas and of Philox is there only once.
template <class T, class Mode>
__device__ __forceinline__ void activate(const Warp& warp, int index, Mode mode, Products& tiles,
                                         const Patch& patch) {
#pragma unroll 1
  for (int i = 0; i < patch.height; ++i) {
#pragma unroll 1
    for (int j = 0; j < patch.width; ++j) {
      activate<T>(warp, index, mode, tiles[0][0], patch.row + i, patch.col + j);
      tiles[0][0] = tiles[0][1];
    }
    unrolled<patch_size>([&](int j) { tiles[0][j] = tiles[1][j]; });
  }
}

/// x Wᵀ + bias, with 0 in the padding.
template <class T, class S>
__device__ __forceinline__ void find_products(const Warp& warp, int index, const Patch& patch,
                                              Products& sums) {
  const Station& station = warp.blueprint.stations[index];
  const float* bias = shared(station.bias) + quad_col(patch.col);
  S::for_each_tile([&](int i, int j) {
    sums[i][j] = make_tile([&](int) { return load<4>(bias + j * tile_size); });
  });
  add_product<T, S>(sums, Left<Along::rows>(warp.slab(station.input), patch.row),
                    Right<Along::rows>(warp.weights(station), patch.col), station.input_tiles());

  // An infinite input makes NaN of the padding, which would spread to the next link's outputs.
  const int outputs = warp.chain.links[index].outputs;
  if ((patch.col + S::width) * tile_size <= outputs) return;
  unrolled<S::height>([&](int i) {
    Tile& last = sums[i][S::width - 1];
    last = trimmed(last, outputs - quad_col(patch.col + S::width - 1));
  });
}

template <class T, class Mode>
__device__ __forceinline__ void forward_link(const Warp& warp, int index, Mode mode) {
  const Station& station = warp.blueprint.stations[index];
  warp.for_each_patch(station.forward, [&](const Patch& patch) {
    Products sums;  // Only the patch's tiles get values.
    with_shape(patch, [&]<class S>(S) {
      find_products<T, S>(warp, index, patch, sums);
      if (!station.rectifies) return;
      const Tiles outputs = warp.slab(station.output).from(patch);
      S::for_each_tile(
          [&](int i, int j) { store_fragment(outputs.at(i, j), rectified<T>(sums[i][j])); });
    });
    if (!station.rectifies) activate<T>(warp, index, mode, sums, patch);
  });
}

/// From the first link's input to the outputs.
template <class T, class Mode>
__device__ __forceinline__ void forward(const Warp& warp, Mode mode) {
  for (int index = 0; index < warp.chain.depth; ++index) {
    forward_link<T>(warp, index, mode);
    __syncthreads();
  }
}

/// From a link's delta to a patch of that of the link before it.
template <class T, class S>
__device__ __forceinline__ void backward_patch(const Warp& warp, int index, const Patch& patch) {
  const Station& station = warp.blueprint.stations[index];
  Products sums = {};
  add_product<T, S>(sums, Left<Along::rows>(warp.slab(station.delta), patch.row),
                    Right<Along::cols>(warp.weights(station), patch.col), station.output_tiles());

  const Station& before = warp.blueprint.stations[index - 1];
  const Tiles deltas = warp.slab(before.delta).from(patch);
  const Tiles slopes = warp.slab(before.slopes).from(patch);
  Fragment kept[S::height][S::width];
  S::for_each_tile([&](int i, int j) { kept[i][j] = load_fragment(slopes.at(i, j)); });
  const auto finish = [&](auto apply) {
    S::for_each_tile([&](int i, int j) {
      store_fragment(deltas.at(i, j), apply(rounded<T>(sums[i][j]), kept[i][j]));
    });
  };
  if (before.rectifies) return finish([](Fragment a, Fragment b) { return gated(a, b); });
  finish([](Fragment a, Fragment b) { return times<T>(a, b); });
}

/// From the last link's delta to that of the first that trains.
template <class T>
__device__ __forceinline__ void backward(const Warp& warp) {
  for (int index = warp.chain.depth - 1; index > warp.chain.first_trained; --index) {
    warp.for_each_patch(warp.blueprint.stations[index].backward, [&](const Patch& patch) {
      with_shape(patch, [&]<class S>(S) { backward_patch<T, S>(warp, index, patch); });
    });
    __syncthreads();
  }
}

}  // namespace lamina::cuda::fused
