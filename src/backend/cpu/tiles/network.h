#pragma once

#include <array>

#include "backend/cpu/tiles/feed.h"

namespace lamina::cpu::tiles {

/// One thread's chain, as calls of kernels that lack only a tile of rows.
///
/// A link's delta overwrites its output, which by then has served the link after it.
class Network {
 public:
  /// With `packing`, the parameters lie where that blueprint packs them, and otherwise where the
  /// chain says. `memory` has the blueprint's working size, and may hold anything.
  Network(const Chain& chain, const Blueprint& blueprint, const float* parameters,
          const Blueprint* packing, float* memory);

  /// `first_row`, within the batch, and `step` pick the dropout masks.
  Tile forward(const Slot& slot, Index first_row = 0, Index step = 0);

  Totals score(const Slot& slot);

  /// Also adds the gradient of the tile's summed loss to that of the tiles before.
  Totals train(const Slot& slot, Index first_row, Index step);

  /// The gradient since the last call, times `factor`, laid out as packed parameters are.
  float* take_gradient(float factor);

 private:
  struct Calls {
    Bound<Product> forward;
    Bound<Activations> activations;  ///< With no kernel where the product's ending does it all.
    Bound<Dots> dots;
    Transposition transposition;
    Bound<Product> first_gradient;
    Bound<Product> further_gradient;
    Bound<Product> backward;
  };

  void prepare_forward(int index, const Place& place, const float* parameters);
  void prepare_backward(int index);
  Totals take_loss(const Slot& slot);
  void add_to_gradient(Calls& calls, Index rows) const;
  void set_gradient_aside();

  [[nodiscard]] Tile tile(Index offset) const { return {memory_ + offset, blueprint_.stride}; }

  const Chain& chain_;
  const Blueprint& blueprint_;
  float* memory_;
  std::array<Calls, most_links> calls_;
  Bound<Scoring, Totals> scoring_;
  Bound<LaneSums> lane_sums_;
  Index length_ = 0;  // Of the tile under way.
  Index tiles_ = 0;   // In the running sums.
  bool has_earlier_ = false;
};

/// What turns the gradient of a summed loss into that of its mean.
inline float mean_factor(double divisor) {
  return divisor == 0 ? 0 : static_cast<float>(1 / divisor);
}

}  // namespace lamina::cpu::tiles
