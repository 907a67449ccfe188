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
  if (parts == 1) return {0, total};
  const Index grains = ceil_div(total, grain);
  return {std::min(total, grains * part / parts * grain),
          std::min(total, grains * (part + 1) / parts * grain)};
}

/// Calls `use` with each of the fewest pieces, at most `most` long, that cover a range and are cut
/// at multiples of `grain`. They are near equal, since a short one would run badly.
template <class Use>
[[gnu::always_inline]] inline void for_pieces(Range range, Index most, Index grain, Use use) {
  const Index grains = ceil_div(range.size(), grain);
  const Index pieces = ceil_div(grains, most / grain);
  for (Index i = 0, begin = range.begin; i < pieces; ++i) {
    const Index size = (grains / pieces + (i < grains % pieces ? 1 : 0)) * grain;
    use(Range{begin, std::min(begin + size, range.end)});
    begin += size;
  }
}

/// Calls `use` with pieces of just `size`, but for the last.
template <class Use>
[[gnu::always_inline]] inline void for_runs(Range range, Index size, Use use) {
  for (Index at = range.begin; at < range.end; at += size)
    use(Range{at, std::min(at + size, range.end)});
}

}  // namespace lamina::cpu
