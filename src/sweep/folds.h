#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lamina/sweep.h"

namespace lamina {

/// Which rows each fold trains on and is scored on.
class Folds {
 public:
  /// `classes` is empty, or one column with each row's class.
  Folds(Index rows, Matrix classes, const SweepOptions& options);

  /// How many these options ask for.
  static Index count_for(const SweepOptions& options);

  [[nodiscard]] Index count() const { return count_; }
  /// The training rows of the fold that has fewest, and of the average fold.
  [[nodiscard]] Index least_rows() const;
  [[nodiscard]] Index mean_rows() const;

  /// With `most` above 0, only that many rows train. They hold those of any smaller number, and
  /// their share of each class. No rows are scored where other samples take their place.
  [[nodiscard]] RowSplit split(Index fold, Index most = 0) const;
  /// Moves a share of `rows` into the list that it returns, as split_rows would.
  [[nodiscard]] std::vector<Index> set_aside(std::vector<Index>& rows, double share) const;

 private:
  static constexpr Index never_scored = -1;

  [[nodiscard]] float class_of(Index row) const {
    return classes_.rows() > 0 ? classes_(row, 0) : 0;
  }
  void deal();
  void thin(std::vector<Index>& rows, Index most) const;

  Matrix classes_;
  std::uint64_t seed_;
  Index count_;
  std::vector<Index> scored_in_;  // For each row, a fold.
};

}  // namespace lamina
