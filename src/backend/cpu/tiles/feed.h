#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/cpu/range.h"
#include "backend/cpu/tiles/blueprint.h"
#include "backend/cpu/tiles/kernels.h"

namespace lamina::cpu::tiles {

/// A tile of a batch's rows.
struct Slot {
  float* features = nullptr;
  float* targets = nullptr;  ///< Null where only outputs are wanted.
  float* weights = nullptr;
  Index rows = 0;
};

/// Writes the lines of a link's input that follow its units: ones for a bias, and then zeros.
inline void write_extra_lines(const Link& link, const Blueprint::Part& part, Tile input) {
  for (Index line = link.inputs; line < part.input_lines; ++line) {
    const bool is_one = line == link.inputs && link.bias != Link::no_bias;
    std::fill_n(input.line(line), input.stride, is_one ? 1.0f : 0.0f);
  }
}

/// Brings the rows of a selection into slots, which lie one after another in `memory`.
class Feed {
 public:
  Feed(const Chain& chain, const Blueprint& blueprint, const Selection& selection, float* memory,
       Index slots = 1)
      : chain_(chain), blueprint_(blueprint), selection_(selection), memory_(memory) {
    for (Index i = 0; i < slots; ++i)
      write_extra_lines(chain.links[0], blueprint.parts[0],
                        {slot(i, 0).features, blueprint.stride});
  }

  void set_shuffle(const Shuffle& shuffle) {
    shuffle_ = shuffle;
    known_ = {};
  }

  /// As it was last loaded.
  [[nodiscard]] Slot slot(Index index, Index rows) const {
    const Tile lines = {memory_ + index * blueprint_.slot_size, blueprint_.stride};
    if (selection_.targets.data == nullptr) return {lines.data, nullptr, nullptr, rows};
    const Index targets = blueprint_.parts[0].input_lines;
    return {lines.data, lines.line(targets), lines.line(targets + chain_.target_columns()), rows};
  }

  Slot load(Range positions, Index index = 0) {
    if (positions.begin < known_.begin || positions.end > known_.end) {
      known_ = {positions.begin, std::min(positions.begin + Order::most, selection_.count)};
      find_rows({selection_, shuffle_, known_.begin, known_.size(), rows_});
    }
    const Slot to = slot(index, positions.size());
    load_rows({selection_,
               chain_,
               rows_ + (positions.begin - known_.begin),
               to.rows,
               {to.features, blueprint_.stride},
               to.targets,
               to.weights});
    return to;
  }

 private:
  const Chain& chain_;
  const Blueprint& blueprint_;
  Selection selection_;
  float* memory_;
  Shuffle shuffle_;
  Range known_;  // The positions whose rows have been found, many at a time.
  std::uint32_t rows_[Order::most];
};

}  // namespace lamina::cpu::tiles
