#pragma once

#include "plan/ops.h"

namespace lamina {

/// One rank's rows of a batch.
struct Share {
  Index first_row = 0;
  Index rows = 0;
  Index other_rows = 0;  ///< That the other ranks take.
  /// No kernel takes an empty batch. So where there are fewer rows than ranks, each takes them all,
  /// as if the batch were repeated this often, which changes no mean.
  int copies = 1;

  [[nodiscard]] Index all_rows() const { return rows + other_rows; }
};

/// The ranks that take each step together.
struct Fellows {
  Interconnect* link = nullptr;  ///< Null for a process on its own.
  int rank = 0;
  int count = 1;
  Totals* unread_totals = nullptr;  ///< For rows that are only a copy of rank 0's.

  /// Consecutive rows, as near equal in number as can be. There may be none.
  [[nodiscard]] Share slice_of(Index rows) const {
    const Index first = rows * rank / count;
    const Index own = rows * (rank + 1) / count - first;
    return {first, own, rows - own};
  }

  [[nodiscard]] Share share_of(Index rows) const {
    return rows >= count ? slice_of(rows) : Share{0, rows, rows * (count - 1), count};
  }

  [[nodiscard]] Exchange sum(const float* from, float* to, Index floats) const {
    return {link, Exchange::Kind::sum, from, to, floats};
  }
};

}  // namespace lamina
