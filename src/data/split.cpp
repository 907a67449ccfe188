#include "data/split.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/philox.h"
#include "lamina/data.h"

namespace lamina {
namespace {

void check_rows(const Matrix& part, const char* name, Index rows) {
  require(part.cols() == 0 || part.rows() == rows,
          "hold_out: there are {} rows of features, but {} of {}", rows, part.rows(), name);
}

void check(MatrixView targets, const SplitOptions& options) {
  require(options.fraction > 0 && options.fraction < 1,
          "hold_out: the fraction must lie between 0 and 1, not {}", options.fraction);
  if (!options.stratify) return;
  require(targets.cols > 0, "hold_out: stratifying needs targets, and there are none");
  for (Index row = 0; row < targets.rows; ++row) {
    require(!std::isnan(targets(row, 0)), "hold_out: the class of row {} is NaN", row);
  }
}

std::uint64_t random_bits(std::uint64_t seed, std::uint64_t position) {
  constexpr std::uint32_t purpose = 0xffffffff;  // Apart from what training draws from the seed.
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  const RandomWords words = philox({low(position), low(position >> 32), purpose, 0}, seed);
  return std::uint64_t{words[1]} << 32 | words[0];
}

struct Candidate {
  Index row;
  double owed;  ///< How much of its class's share is still unmet when this row's turn comes.
  Index turn;   ///< Its place in the shuffle, which settles ties.
};

/// Each class offers random rows until its share is met or it has one row left.
std::vector<Candidate> offer_rows(Index rows, MatrixView targets, const SplitOptions& options) {
  struct Class {
    Index rows = 0;
    double owed = 0;
  };
  std::unordered_map<float, Class> classes;
  const auto class_of = [&](Index row) -> Class& {
    return classes[options.stratify ? targets(row, 0) : 0];
  };
  for (Index row = 0; row < rows; ++row) ++class_of(row).rows;
  for (auto& [label, group] : classes) {
    group.owed = options.fraction * static_cast<double>(group.rows);
  }

  std::vector<Candidate> candidates;
  for (const Index row : shuffled_rows(rows, options.seed)) {
    Class& group = class_of(row);
    if (group.owed <= 0 || group.rows == 1) continue;
    candidates.push_back({row, group.owed, std::ssize(candidates)});
    group.owed -= 1;
    group.rows -= 1;
  }
  return candidates;
}

/// Taking the rows owed most rounds every share down, and then the largest remainders up.
std::vector<bool> choose_rows(Index rows, MatrixView targets, const SplitOptions& options) {
  check(targets, options);
  const Index wanted = std::llround(options.fraction * static_cast<double>(rows));
  require(wanted > 0,
          "too few rows to validate: {} of {} rounds to no row; hold out more, or do not validate",
          options.fraction, rows);

  std::vector<Candidate> candidates = offer_rows(rows, targets, options);
  require(!candidates.empty(),
          "too few rows to validate: {} has a single row, which training needs",
          options.stratify ? "every class" : "the data");
  std::ranges::sort(candidates, {}, [](const Candidate& c) { return std::pair(-c.owed, c.turn); });
  candidates.resize(std::min(wanted, std::ssize(candidates)));

  std::vector<bool> held(rows);
  for (const Candidate& candidate : candidates) held[candidate.row] = true;
  return held;
}

void swap_rows(Dataset& data, Index a, Index b) {
  for (Matrix* part : {&data.features, &data.targets, &data.weights}) {
    const Index cols = part->cols();
    std::swap_ranges(part->data() + a * cols, part->data() + (a + 1) * cols,
                     part->data() + b * cols);
  }
}

}  // namespace

std::vector<Index> shuffled_rows(Index rows, std::uint64_t seed) {
  std::vector<Index> order(rows);
  std::ranges::iota(order, Index{0});
  for (Index last = rows - 1; last > 0; --last) {
    std::swap(order[last], order[random_bits(seed, last) % (last + 1)]);
  }
  return order;
}

Split hold_out(Dataset& data, const SplitOptions& options) {
  check_rows(data.targets, "targets", data.features.rows());
  check_rows(data.weights, "weights", data.features.rows());
  const std::vector<bool> held = choose_rows(data.features.rows(), data.targets, options);
  const Index train_rows = std::ranges::count(held, false);

  Index vacancy = train_rows;
  for (Index row = 0; row < train_rows; ++row) {
    if (!held[row]) continue;
    while (held[vacancy]) ++vacancy;
    swap_rows(data, row, vacancy++);
  }
  const DataView all = data.view();
  return {all.slice(0, train_rows), all.slice(train_rows, all.rows() - train_rows)};
}

RowSplit split_rows(MatrixView targets, const SplitOptions& options) {
  require(targets.memory == Memory::host, "split_rows: the targets must be in host memory");
  const std::vector<bool> held = choose_rows(targets.rows, targets, options);
  RowSplit split;
  split.train.reserve(std::ranges::count(held, false));
  for (Index row = 0; row < targets.rows; ++row)
    (held[row] ? split.validation : split.train).push_back(row);
  return split;
}

}  // namespace lamina
