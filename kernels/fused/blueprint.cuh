#pragma once

// How the fused kernels share out their work and their shared memory. The host decides it from the
// chain's shape and the card, and the kernels only look it up.
//
// Every matrix is padded to whole *tiles* of 16 x 16. A *band* is 16 rows of the batch, and a
// *slab* is the bands that a block takes through the chain together. A *patch* is the up to 2 x 2
// tiles of a product that one warp computes at a time.

#include "launch.cuh"
#include "pack.cuh"

namespace lamina::cuda::fused {

inline constexpr int tile_size = 16;
inline constexpr int tile_bytes = tile_size * tile_size * 2;
inline constexpr int float_tile_bytes = 2 * tile_bytes;
inline constexpr int patch_size = 2;

/// How many patches of weight gradients each warp has registers for. A patch takes 33 of its 255.
inline constexpr int gradient_slots = 5;

/// Blocks of inference on a multiprocessor, where they fit. One works while the other waits.
inline constexpr int inference_blocks_each = 2;

/// In tiles.
struct Patch {
  int row = 0;
  int col = 0;
  int height = 0;
  int width = 0;
};

/// How a slab's worth of a product is cut into patches, in tiles.
struct Cut {
  int cols = 0;
  int height = 1;
  int width = 1;
  int shift = 0;  ///< Warps go down the slab first, and 2 to this power of them reach its end.
  int step = 0;   ///< How many columns all the warps cover at once.
};

/// Where a link's operands are, in bytes of shared memory. Each is tiles, row by row.
struct Station {
  int weights = 0;
  int bias = 0;  ///< Floats.
  // These are the first band's.
  int input = 0;
  int output = 0;  ///< The next link's input.
  int delta = 0;   ///< In training, the gradient for its products.
  /// In training, those of its activation and dropout. They wait where the delta will be, unless it
  /// rectifies: then its output serves.
  int slopes = 0;

  Cut forward;             ///< Across its outputs.
  Cut backward;            ///< Across its inputs.
  bool rectifies = false;  ///< Whether it is a hidden ReLU with no dropout, which has a short cut.

  [[nodiscard]] LAMINA_ANYWHERE int input_tiles() const { return backward.cols; }
  [[nodiscard]] LAMINA_ANYWHERE int output_tiles() const { return forward.cols; }
};

/// The part of a link's weight gradient that one slot of a warp sums. No height: the slot is free.
struct GradientSlot {
  int link = 0;
  Patch patch;
  bool with_bias = false;  ///< Whether it also sums the bias's gradient for its rows.
};

/// Two vectors of floats in shared memory.
struct SharedAffine {
  int offset = 0;
  int factor = 0;
};

struct Blueprint {
  int blocks = 0;
  int bands = 0;  ///< In a slab: a power of two, and at most one for each warp.
  int shared_bytes = 0;
  int band_bytes = 0;  ///< From anything of one band to the same of the next.

  int cursor = 0;
  SharedAffine feature_scaling;
  SharedAffine target_scaling;  ///< Or its inverse, where outputs are written.
  int loss_columns = 0;
  // These two are the first band's, and hold floats.
  int inlet = 0;           ///< Features and targets land here by turns.
  int outputs = 0;         ///< The last link's, row by row.
  int outputs_stride = 0;  ///< In floats.

  Station stations[most_links];
  GradientSlot slots[block_warps][gradient_slots];

  /// A row of the batch is shared by 4 lanes, as mma has it.
  [[nodiscard]] Tiling tiling() const {
    return {dim3(blocks), dim3(4, block_size / 4), shared_bytes};
  }
};

/// For ops in which `assess` finds no obstacle.
Blueprint blueprint_for(const FusedStep& op, const Card& card);
Blueprint blueprint_for(const FusedInference& op, const Card& card);

LAMINA_ANYWHERE const float* class_weights(const Chain& chain) {
  return chain.loss.kind == LossKind::cross_entropy ? chain.loss_columns : nullptr;
}

/// Whether some rows count for more than others.
LAMINA_ANYWHERE bool is_weighted(const FusedBatch& batch) {
  return batch.weighted || class_weights(batch.chain) != nullptr;
}

/// What one block of a step leaves in the workspace. Its gradients follow, laid out as the
/// parameters are but with anything in the gaps. They are the summed loss's, times any scale.
struct alignas(32) Partial {
  float weight;    ///< In a weighted batch, its rows' part of the sum that SumWeights inverts.
  float overflow;  ///< 0 if its gradients are finite, and otherwise NaN.

  static LAMINA_ANYWHERE Index bytes(const FusedStep& op) {
    return Index{sizeof(Partial)} + op.update.size * size_of(Element::f32);
  }
  static LAMINA_ANYWHERE Partial* of(const FusedStep& op, int block) {
    return reinterpret_cast<Partial*>(static_cast<char*>(op.batch.workspace) + block * bytes(op));
  }
  LAMINA_ANYWHERE float* gradients() { return reinterpret_cast<float*>(this + 1); }
};

/// The second kernel of a step.
void enqueue_update(const FusedStep& op, int partials, const Queue& queue);

/// Calls `use` with a value of the type that the batch's products take.
template <class Use>
void with_operand(const FusedBatch& batch, Use use) {
  batch.precision == Precision::fp16 ? use(__half{}) : use(__nv_bfloat16{});
}

}  // namespace lamina::cuda::fused
