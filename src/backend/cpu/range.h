#pragma once

#include <algorithm>

#include "base/arithmetic.h"

namespace lamina::cpu {

struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return end - begin; }
};

/// Part `part` of `parts` near-equal parts of [0, total), cut at multiples of `grain`.
inline Range part_of(Index total, Index part, Index parts, Index grain = 1) {
  const Index grains = ceil_div(total, grain);
  return {std::min(total, grains * part / parts * grain),
          std::min(total, grains * (part + 1) / parts * grain)};
}

}  // namespace lamina::cpu
