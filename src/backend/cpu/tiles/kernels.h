#pragma once

// Kernels on tiles, which the fused and resident paths are made of. A tile holds a few rows of a
// batch transposed: it has a line for each unit, and a row in each SIMD lane of that line. So no
// lane idles, however narrow the layer.
//
// Each kernel runs on the calling thread. A `length` is a multiple of lane_count().

#include <cstdint>

#include "plan/resident.h"

namespace lamina::cpu::tiles {

/// Of this CPU's best vectors.
Index lane_count();

/// An op with the kernel that was chosen for it. Tiny networks would otherwise spend much of each
/// step on choosing. Addresses and lengths may change afterwards, but not shapes or settings.
template <class Op, class Result = void>
struct Bound : Op {
  Result (*kernel)(const Op&) = nullptr;

  Result operator()() const { return kernel(*this); }
};

struct Tile {
  float* data = nullptr;
  Index stride = 0;

  [[nodiscard]] float* line(Index unit) const { return data + unit * stride; }
};

/// Single values, the one for (line, k) being data[line * line_step + k * k_step].
struct Scalars {
  const float* data = nullptr;
  Index line_step = 0;
  Index k_step = 0;
};

/// What becomes of a product's sum s.
enum class Ending {
  store,           ///< c = s
  relu,            ///< c = relu(s)
  add,             ///< c += s
  times_gate,      ///< c = s * gate
  where_positive,  ///< c = c > 0 ? s : 0
};

inline constexpr float zero = 0;

/// Line i of c comes of bias(i) + Σ a(i, k) * line k of b.
struct Product {
  Scalars a;
  Scalars bias = {&zero};  ///< Only the first two endings take one.
  Tile b;
  Tile c;
  const float* gate = nullptr;  ///< Laid out as c is.
  Index lines = 0;
  Index depth = 0;
  Index length = 0;
  Ending ending = Ending::store;
};
Bound<Product> bind(const Product& op);

/// The dot product of each left line with each right one, as a vector of sums by lane. That of
/// (i, j) is vector i * rights + j of `sums`.
struct Dots {
  Tile left;
  Index lefts = 0;
  Tile right;
  Index rights = 0;
  float* sums = nullptr;
  Index length = 0;
  bool adds = false;
};
Bound<Dots> bind(const Dots& op);

/// totals[i] = factor * the sum of vector i's lanes, for a multiple of lane_count() vectors.
struct LaneSums {
  const float* vectors = nullptr;
  Index count = 0;
  float factor = 1;
  float* totals = nullptr;
};
Bound<LaneSums> bind(const LaneSums& op);

/// Writes `rows` rows, a multiple of 4, of `units` values, a multiple of lane_count().
struct Transposition {
  Tile from;
  Index units = 0;
  Index rows = 0;
  Tile to;
};
void transpose(const Transposition& op);

/// x = dropout(activation(x)). Any slopes, laid out as x is, get the derivative of that.
struct Activations {
  Tile x;
  float* slopes = nullptr;
  Index units = 0;
  Activation activation = {};
  Index length = 0;
  const DropoutRule* dropout = nullptr;
  Index step = 0;
  Index first_row = 0;  ///< Within the batch.
};
Bound<Activations> bind(const Activations& op);

/// Scores outputs whose labels are known to be good. In training it overwrites them with the
/// gradient of the loss's sum, times any slopes. The tiles share one stride.
struct Scoring {
  LossRule rule;
  const float* columns = nullptr;  ///< See ComputeLoss::columns.
  Tile outputs;
  Index units = 0;
  const float* slopes = nullptr;
  bool trains = false;
  const float* targets = nullptr;
  const float* weights = nullptr;  ///< One line.
  Index length = 0;
};
Bound<Scoring, Totals> bind(const Scoring& op);

/// Writes what Emit or Softmax would for `rows` rows, densely. It overwrites the outputs.
struct Results {
  Tile outputs;
  Index units = 0;
  Affine unscaling = {};
  bool sigmoid = false;
  bool softmax = false;
  Index rows = 0;
  float* to = nullptr;
};
void write_results(const Results& op);

/// Finds the rows of a selection at `count` shuffled positions.
struct Order {
  static constexpr Index most = 1024;

  const Selection& selection;
  const Shuffle& shuffle;
  Index first = 0;
  Index count = 0;
  std::uint32_t* rows = nullptr;
};
void find_rows(const Order& op);

/// Copies `count` rows, scaled, into a tile. The lanes left over repeat the last, with weight 0.
struct Loading {
  const Selection& selection;
  const Chain& chain;
  const std::uint32_t* rows = nullptr;
  Index count = 0;
  Tile features;
  float* targets = nullptr;  ///< Null: these and the weights are not wanted.
  float* weights = nullptr;
};
void load_rows(const Loading& op);

}  // namespace lamina::cpu::tiles
