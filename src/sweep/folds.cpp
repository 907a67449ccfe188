#include "sweep/folds.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/fail.h"
#include "data/split.h"
#include "train/rows.h"

namespace lamina {

Index Folds::count_for(const SweepOptions& options) {
  require(!options.held_out || !options.validation,
          "give a share of rows to hold out, or validation samples, but not both");
  if (options.held_out || options.validation) return 1;
  require(options.folds >= 2, "there must be at least 2 folds, not {}", options.folds);
  return options.folds;
}

Folds::Folds(Index rows, Matrix classes, const SweepOptions& options)
    : classes_(std::move(classes)),
      seed_(options.conditions.seed),
      count_(count_for(options)),
      scored_in_(rows, never_scored) {
  if (options.held_out) {
    std::vector<Index> all(rows);
    std::ranges::iota(all, 0);
    for (const Index row : set_aside(all, *options.held_out)) scored_in_[row] = 0;
  } else if (!options.validation) {
    require(rows >= count_, "too few rows to validate: {} rows cannot fill {} folds", rows, count_);
    deal();
  }
}

// Like cards, class after class, so that folds differ by at most one row, in all and in each class.
void Folds::deal() {
  std::vector<Index> order = shuffled_rows(std::ssize(scored_in_), seed_);
  std::ranges::stable_sort(order, {}, [&](Index row) { return class_of(row); });
  for (const auto [turn, row] : std::views::enumerate(order)) scored_in_[row] = turn % count_;
}

// Dealing starts with fold 0, so no other is larger.
Index Folds::least_rows() const {
  return std::ssize(scored_in_) - std::ranges::count(scored_in_, 0);
}

Index Folds::mean_rows() const {
  const Index rows = std::ssize(scored_in_);
  return count_ == 1 ? least_rows() : rows - (rows + count_ / 2) / count_;
}

RowSplit Folds::split(Index fold, Index most) const {
  RowSplit split;
  for (const auto [row, scored_in] : std::views::enumerate(scored_in_))
    (scored_in == fold ? split.validation : split.train).push_back(row);
  if (most > 0 && most < std::ssize(split.train)) thin(split.train, most);
  return split;
}

// Each class's rows are spread evenly along one order, of which the start is kept.
void Folds::thin(std::vector<Index>& rows, Index most) const {
  std::map<float, std::vector<Index>> by_class;
  for (const Index turn : shuffled_rows(std::ssize(rows), seed_ + 1))
    by_class[class_of(rows[turn])].push_back(rows[turn]);
  std::vector<std::pair<double, Index>> places;
  for (const std::vector<Index>& members : std::views::values(by_class)) {
    for (const auto [turn, row] : std::views::enumerate(members))
      places.emplace_back((static_cast<double>(turn) + 0.5) / static_cast<double>(members.size()),
                          row);
  }
  std::ranges::stable_sort(places, {}, [](const auto& place) { return place.first; });
  rows = places | std::views::take(most) | std::views::values | std::ranges::to<std::vector>();
  std::ranges::sort(rows);
}

std::vector<Index> Folds::set_aside(std::vector<Index>& rows, double share) const {
  require(share > 0 && share < 1, "the share of rows to set aside must lie between 0 and 1, not {}",
          share);
  const bool stratify = classes_.rows() > 0;
  const Matrix classes = stratify ? gathered(classes_, rows) : Matrix(std::ssize(rows), 1);
  RowSplit split = split_rows(classes, {share, stratify, seed_});
  for (std::vector<Index>* part : {&split.train, &split.validation}) {
    for (Index& row : *part) row = rows[row];
  }
  rows = std::move(split.train);
  return std::move(split.validation);
}

}  // namespace lamina
