#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <set>

#include "lamina/data.h"
#include "support/expect_error.h"

namespace lamina::testing {
namespace {

using ::testing::ElementsAre;

/// Rows sorted by class. Row r has the features (r, its class) and the weight 2r.
Dataset sorted_classes(const std::vector<Index>& sizes) {
  const Index rows = std::reduce(sizes.begin(), sizes.end());
  Dataset data{Matrix(rows, 2), Matrix(rows, 1), Matrix(rows, 1)};
  Index row = 0;
  for (Index label = 0; label < std::ssize(sizes); ++label) {
    for (Index i = 0; i < sizes[label]; ++i, ++row) {
      data.features(row, 0) = static_cast<float>(row);
      data.features(row, 1) = data.targets(row, 0) = static_cast<float>(label);
      data.weights(row, 0) = static_cast<float>(2 * row);
    }
  }
  return data;
}

std::set<Index> rows_in(const DataView& view) {
  std::set<Index> rows;
  for (Index row = 0; row < view.rows(); ++row) rows.insert(std::lround(view.features(row, 0)));
  return rows;
}

std::set<Index> held_rows(Index rows, const SplitOptions& options) {
  Dataset data = sorted_classes({rows});
  return rows_in(hold_out(data, options).validation);
}

std::vector<Index> held_per_class(const std::vector<Index>& sizes, double fraction) {
  Dataset data = sorted_classes(sizes);
  const MatrixView held = hold_out(data, {fraction, true}).validation.targets;
  std::vector<Index> counts(sizes.size());
  for (Index row = 0; row < held.rows; ++row) ++counts[std::lround(held(row, 0))];
  return counts;
}

TEST(HoldOut, MovesWholeRowsInPlace) {
  Dataset data = sorted_classes({40, 61});
  const float* memory = data.features.data();
  const Split split = hold_out(data, {.fraction = 0.3});
  EXPECT_EQ(split.train.rows(), 71);
  EXPECT_EQ(split.validation.rows(), 30);
  EXPECT_EQ(split.train.features.data, memory);
  EXPECT_EQ(split.validation.weights.data, &data.weights(71, 0));
  EXPECT_EQ(rows_in(data).size(), 101);
  for (Index row = 0; row < 101; ++row) {
    ASSERT_EQ(data.targets(row, 0), data.features(row, 1));
    ASSERT_EQ(data.weights(row, 0), 2 * data.features(row, 0));
  }
}

TEST(HoldOut, NeedsOnlyFeatures) {
  Dataset data{Matrix(10, 3)};
  const Split split = hold_out(data, {});
  EXPECT_EQ(split.validation.rows(), 1);
  EXPECT_TRUE(split.validation.targets.empty());
}

TEST(HoldOut, ASeedGivesTheSameRowsEverywhere) {
  EXPECT_THAT(held_rows(20, {.fraction = 0.25, .seed = 7}), ElementsAre(1, 6, 14, 15, 18));
  EXPECT_NE(held_rows(100, {.seed = 0}), held_rows(100, {.seed = 1}));
  EXPECT_NE(held_rows(100, {.seed = 0}), held_rows(100, {.seed = std::uint64_t{1} << 32}));
}

TEST(HoldOut, EveryRowIsEquallyLikely) {
  std::vector<double> times_held(5);
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    for (const Index row : held_rows(5, {.fraction = 0.4, .seed = seed})) ++times_held[row];
  }
  EXPECT_THAT(times_held, ::testing::Each(::testing::DoubleNear(400, 60)));
}

TEST(HoldOut, TakesTheSameShareOfEachClass) {
  EXPECT_THAT(held_per_class({50, 50, 50}, 0.2), ElementsAre(10, 10, 10));
  EXPECT_THAT(held_per_class({100, 200}, 0.29), ElementsAre(29, 58));
}

TEST(HoldOut, RoundsUpTheLargestRemainders) {
  EXPECT_THAT(held_per_class({13, 14, 73}, 0.1), ElementsAre(1, 2, 7));
}

TEST(HoldOut, LeavesEveryClassATrainingRow) {
  EXPECT_THAT(held_per_class({10, 2, 1}, 0.9), ElementsAre(9, 1, 0));
  EXPECT_EQ(held_rows(2, {.fraction = 0.99}).size(), 1);
}

TEST(HoldOut, SaysWhenThereAreTooFewRows) {
  const auto too_few = FailsWith(ErrorKind::invalid_argument, "too few rows to validate");
  EXPECT_THAT([] { held_rows(0, {}); }, too_few);
  EXPECT_THAT([] { held_rows(2, {}); }, too_few);
  EXPECT_THAT([] { held_rows(1, {.fraction = 0.9}); }, too_few);
  EXPECT_THAT([] { held_per_class({1, 1, 1}, 0.5); }, too_few);
}

TEST(HoldOut, RefusesBadArguments) {
  const auto expect_refused = [](Dataset data, SplitOptions options, const char* message) {
    EXPECT_THAT([&] { hold_out(data, options); }, FailsWith(ErrorKind::invalid_argument, message));
  };
  for (const double fraction : {0.0, 1.0, -0.5, double{NAN}}) {
    expect_refused({Matrix(100, 1)}, {fraction}, "between 0 and 1");
  }
  expect_refused({Matrix(100, 1), Matrix(99, 1)}, {}, "100 rows of features, but 99 of targets");
  expect_refused({Matrix(100, 1), {}, Matrix(3, 1)}, {}, "but 3 of weights");
  expect_refused({Matrix(100, 1)}, {.stratify = true}, "needs targets");
  expect_refused({Matrix(2, 1), {{0}, {NAN}}}, {0.5, true}, "class of row 1 is NaN");
}

}  // namespace
}  // namespace lamina::testing
