#pragma once

// A warp's view of its block: which work is its own, and where things are in shared memory.

#include "fused/tiles.cuh"
#include "reduce.cuh"

namespace lamina::cuda::fused {

/// Of the batch or the data set. Registers are short, and there are at most max_rows.
using RowNumber = std::uint32_t;

struct Warp {
  const FusedBatch& batch;
  const Chain& chain;
  const Blueprint& blueprint;
  int index;

  // The shuffle tells the compiler that all lanes branch alike on the index.
  __device__ __forceinline__ Warp(const FusedBatch& of, const Blueprint& in)
      : batch(of),
        chain(of.chain),
        blueprint(in),
        index(__shfl_sync(whole_warp, static_cast<int>(threadIdx.y / 8), 0)) {}

  __device__ __forceinline__ RowNumber rows() const { return batch.rows; }

  /// The block's slabs start at these rows of the batch.
  __device__ __forceinline__ RowNumber first_slab() const { return blockIdx.x * slab_rows(); }
  __device__ __forceinline__ int slab_step() const { return blueprint.blocks * slab_rows(); }
  __device__ __forceinline__ int slab_rows() const { return blueprint.bands * tile_size; }

  /// Where work goes by rows, each warp takes the band of its index.
  __device__ __forceinline__ bool has_band() const { return index < blueprint.bands; }

  __device__ __forceinline__ const Cursor& cursor() const {
    return *shared<Cursor>(blueprint.cursor);
  }

  __device__ __forceinline__ Affine affine(SharedAffine vectors) const {
    return {shared(vectors.offset), shared(vectors.factor)};
  }

  /// From the place of its first band.
  __device__ __forceinline__ Tiles slab(int start) const { return {start, blueprint.band_bytes}; }

  __device__ __forceinline__ Tiles weights(const Station& station) const {
    return {station.weights, station.input_tiles() * tile_bytes};
  }

  /// A band of the last link's outputs.
  __device__ __forceinline__ View outputs(int band) const {
    return {shared(slab(blueprint.outputs).at(band, 0)), tile_size, chain.outputs(),
            blueprint.outputs_stride, blueprint.outputs_stride};
  }
  __device__ __forceinline__ float* output_row(int band, int part) const {
    return shared(slab(blueprint.outputs).at(band, 0)) +
           quad_row(0, part) * blueprint.outputs_stride;
  }

  /// Calls `use(patch)` for each of this warp's patches of a product.
  template <class Use>
  __device__ __forceinline__ void for_each_patch(const Cut& cut, Use use) const {
    const int row = index * cut.height & (blueprint.bands - 1);
    for (int col = (index >> cut.shift) * cut.width; col < cut.cols; col += cut.step) {
      use(Patch{row, col, cut.height, col + 1 < cut.cols ? cut.width : 1});
    }
  }
};

}  // namespace lamina::cuda::fused
