// Whether a chain suits the fused kernels on a card, and how they are laid out if it does.

#include <algorithm>
#include <bit>
#include <string>
#include <utility>
#include <vector>

#include "fused/blueprint.cuh"
#include "fused/fused.h"
#include "loss.cuh"
#include "ptx.cuh"

namespace lamina::cuda {
namespace fused {
namespace {

constexpr int widest_layer = 128;
constexpr int most_patches = block_warps * gradient_slots;
constexpr int reserved_shared_bytes = 1 << 10;  // What the driver keeps of each block's.

int tiles_for(int cols) { return static_cast<int>(ceil_div(cols, tile_size)); }

/// The largest patches that leave no warp idle. A whole one loads half as much for each mma as a
/// single tile does.
Cut cut(int bands, int cols) {
  const int height = bands * cols > block_warps ? patch_size : 1;
  const int down = bands / height;
  const int width = down * cols > block_warps ? patch_size : 1;
  const int shift = std::countr_zero(static_cast<unsigned>(down));
  return {cols, height, width, shift, block_warps / down * width};
}

/// Hands out shared memory in whole rows of banks.
class Allotter {
 public:
  int take(int bytes) { return std::exchange(end_, end_ + static_cast<int>(round_up(bytes, 128))); }
  int vector(int cols) { return take(tiles_for(cols) * tile_size * int{sizeof(float)}); }
  int band(int cols) { return take(tiles_for(cols) * tile_bytes); }
  SharedAffine affine(int cols) { return {vector(cols), vector(cols)}; }
  [[nodiscard]] int end() const { return end_; }

 private:
  int end_ = 0;
};

void place_constants(const Chain& chain, Blueprint& blueprint, Allotter& memory) {
  blueprint.cursor = memory.take(sizeof(Cursor));
  blueprint.feature_scaling = memory.affine(chain.inputs());
  blueprint.target_scaling = memory.affine(chain.outputs());
  blueprint.loss_columns = memory.vector(chain.outputs());
  for (int i = 0; i < chain.depth; ++i) {
    const Link& link = chain.links[i];
    Station& station = blueprint.stations[i];
    station.weights = memory.take(tiles_for(link.outputs) * tiles_for(link.inputs) * tile_bytes);
    station.bias = memory.vector(link.outputs);
  }
}

/// Training keeps every link's input for the backward pass. Inference needs only two at a time.
void place_band(const Chain& chain, bool trains, Blueprint& blueprint, Allotter& memory) {
  const int inlet_tiles = tiles_for(std::max(chain.inputs(), chain.target_columns()));
  blueprint.inlet = memory.take(inlet_tiles * float_tile_bytes);
  // An odd number of tiles puts neighbouring rows in different banks.
  blueprint.outputs_stride = (tiles_for(chain.outputs()) | 1) * tile_size;
  blueprint.outputs = memory.take(blueprint.outputs_stride / tile_size * float_tile_bytes);

  const int period = trains ? chain.depth : std::min(chain.depth, 2);
  for (int first = 0; first < period; ++first) {
    int cols = 0;
    for (int i = first; i < chain.depth; i += period) cols = std::max(cols, chain.links[i].inputs);
    const int input = memory.band(cols);
    for (int i = first; i < chain.depth; i += period) blueprint.stations[i].input = input;
  }
  for (int i = 0; i < chain.depth; ++i) {
    if (i > 0) blueprint.stations[i - 1].output = blueprint.stations[i].input;
    if (trains) blueprint.stations[i].delta = memory.band(chain.links[i].outputs);
  }
}

/// With the tallest slab that fits, or with one band that does not.
Blueprint arrange(const FusedBatch& batch, bool trains, const Card& card) {
  const Chain& chain = batch.chain;
  Blueprint blueprint;
  Allotter memory;
  place_constants(chain, blueprint, memory);
  const int constant_bytes = memory.end();
  place_band(chain, trains, blueprint, memory);
  blueprint.band_bytes = memory.end() - constant_bytes;

  const auto bytes = [&](int bands) { return constant_bytes + bands * blueprint.band_bytes; };
  const auto slabs = [&](int bands) { return ceil_div(batch.rows, bands * tile_size); };
  int bands = block_warps;
  // A small batch is spread over more blocks, though not so thinly that they mostly load weights.
  while (bands > patch_size && slabs(bands / 2) <= card.multiprocessors) bands /= 2;
  while (bands > 1 && bytes(bands) > card.block_shared_bytes) bands /= 2;
  blueprint.bands = bands;
  blueprint.shared_bytes = std::max<int>(bytes(bands), sizeof(Tally::Space));

  const int fitting =
      card.multiprocessor_shared_bytes / (blueprint.shared_bytes + reserved_shared_bytes);
  const int each = trains ? 1 : std::clamp(fitting, 1, inference_blocks_each);
  blueprint.blocks = static_cast<int>(std::min<Index>(slabs(bands), each * card.multiprocessors));

  for (int i = 0; i < chain.depth; ++i) {
    const Link& link = chain.links[i];
    Station& station = blueprint.stations[i];
    station.forward = cut(bands, tiles_for(link.outputs));
    station.backward = cut(bands, tiles_for(link.inputs));
    station.rectifies =
        link.activation.kind == ActivationKind::relu && !link.drops && i + 1 < chain.depth;
    station.slopes = station.rectifies ? station.output : station.delta;
  }
  return blueprint;
}

std::vector<GradientSlot> cut_gradients(const Chain& chain, int height, int width) {
  std::vector<GradientSlot> slots;
  for (int i = 0; i < chain.depth; ++i) {
    const Link& link = chain.links[i];
    const int rows = link.trains ? tiles_for(link.outputs) : 0;
    const int cols = tiles_for(link.inputs);
    for (int row = 0; row < rows; row += height) {
      for (int col = 0; col < cols; col += width) {
        const Patch patch = {row, col, std::min(height, rows - row), std::min(width, cols - col)};
        slots.push_back({i, patch, col == 0 && link.bias != Link::no_bias});
      }
    }
  }
  return slots;
}

/// The largest patches that leave no warp idle, dealt out largest first.
void deal_gradients(const Chain& chain, Blueprint& blueprint) {
  std::vector<GradientSlot> slots = cut_gradients(chain, patch_size, patch_size);
  if (std::ssize(slots) < block_warps) slots = cut_gradients(chain, 1, patch_size);
  if (std::ssize(slots) < block_warps) slots = cut_gradients(chain, 1, 1);
  std::stable_sort(slots.begin(), slots.end(), [](const GradientSlot& a, const GradientSlot& b) {
    return a.patch.height * a.patch.width > b.patch.height * b.patch.width;
  });
  for (int i = 0; i < std::ssize(slots); ++i)
    blueprint.slots[i % block_warps][i / block_warps] = slots[i];
}

std::string obstacle_to(const FusedBatch& batch, bool trains, const Card& card) {
  using std::to_string;
  const Chain& chain = batch.chain;
  if (card.architecture < 80) return "it needs a card and a build for sm_80 or newer";
  if (batch.precision != Precision::bf16 && batch.precision != Precision::fp16)
    return "it needs bf16 or fp16";

  int widest = chain.inputs();
  for (int i = 0; i < chain.depth; ++i) widest = std::max(widest, chain.links[i].outputs);
  if (widest > widest_layer) {
    return (widest == chain.inputs() ? "the input is " : "a layer is ") + to_string(widest) +
           " wide, and the limit is " + to_string(widest_layer);
  }
  const auto patches = std::ssize(cut_gradients(chain, patch_size, patch_size));
  if (trains && patches > most_patches) {
    return "the weight gradients fill " + to_string(patches) +
           " patches of 32 x 32, and registers hold " + to_string(most_patches);
  }
  const int bytes = arrange(batch, trains, card).shared_bytes;
  if (bytes > card.block_shared_bytes) {
    return "it needs " + to_string(ceil_div(bytes, 1 << 10)) +
           " KiB of shared memory, and the card has " + to_string(card.block_shared_bytes >> 10);
  }
  return {};
}

// Whatever fits should gain. At large batches the layered path moves about 20 bytes of global
// memory for each activation, which takes longer than even slabs of one band spend on it here. At
// small ones it launches three or four kernels for each layer.
Fitness fitness_of(const FusedBatch& batch, bool trains, const Card& card, Index workspace_bytes) {
  std::string obstacle = obstacle_to(batch, trains, card);
  if (!obstacle.empty()) return {std::move(obstacle)};
  return {.gain = Fitness::Gain::always, .workspace_bytes = workspace_bytes};
}

}  // namespace

Blueprint blueprint_for(const FusedStep& op, const Card& card) {
  Blueprint blueprint = arrange(op.batch, true, card);
  deal_gradients(op.batch.chain, blueprint);
  return blueprint;
}

Blueprint blueprint_for(const FusedInference& op, const Card& card) {
  return arrange(op.batch, false, card);
}

}  // namespace fused

Fitness assess(const FusedStep& op, const Card& card) {
  const Index most_blocks =
      std::min<Index>(ceil_div(op.batch.rows, fused::tile_size), card.multiprocessors);
  return fused::fitness_of(op.batch, true, card, most_blocks * fused::Partial::bytes(op));
}

Fitness assess(const FusedInference& op, const Card& card) {
  return fused::fitness_of(op.batch, false, card, 0);
}

}  // namespace lamina::cuda
