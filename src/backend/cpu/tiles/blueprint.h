#pragma once

#include <array>

#include "backend/fitness.h"
#include "lamina/device.h"
#include "plan/chain.h"

namespace lamina::cpu::tiles {

/// Where a link's parameters lie in a flat buffer.
struct Place {
  Index weight = 0;
  Index stride = 0;
  Index bias = Link::no_bias;
  Index bias_step = 1;

  static Place of(const Link& link) { return {link.weight, link.stride, link.bias}; }
};

/// How one thread takes tiles of rows through a chain. Sizes and offsets count floats.
///
/// A link's gradient is summed in one of two ways. A small link keeps a sum for each lane, and adds
/// the lanes up once a step. A large one transposes its input, and multiplies it as a matrix.
/// Either way the input has one more line, of ones, which makes the bias a last column of the
/// weights.
struct Blueprint {
  struct Part {
    Place packed;  ///< Among the packed parameters, which is also how gradients are laid out.
    bool sums_by_lane = false;
    bool bias_by_lane = false;  ///< Alone, as one more column would start a new vector.
    Index input_lines = 0;
    Index output = 0;
    Index slopes = -1;  ///< Negative: there are none, or ReLU's output shows them.
  };

  Blueprint(const Chain& chain, Index batch_rows, bool training);

  bool trains;
  Index lanes;
  Index tile_rows = 0;
  Index stride = 0;  ///< Of every tile.
  std::array<Part, most_links> parts;

  // Packed parameters come in this order: summed by lane, other trained ones, frozen ones.
  Index by_lane_size = 0;
  Index trained_size = 0;
  Index packed_size = 0;

  Index slot_size = 0;  ///< For one tile of features, targets and weights.

  // In the network's working memory, after the links' outputs and slopes.
  Index transposed = 0;
  Index lane_sums = 0;
  Index gradient = 0;
  Index earlier_gradient = 0;
  Index working_size = 0;

 private:
  void pack(const Chain& chain, Index batch_rows);
  /// In lines.
  Index lay_out_values(const Chain& chain);
};

/// About what one row costs, with its activations and its loading, in multiply-adds.
Index row_work(const Chain& chain, bool training);

/// Whether tiles can take a chain, and whether they beat a product for each layer.
Fitness fitness_of(const Chain& chain, Index rows, Precision precision);

}  // namespace lamina::cpu::tiles
