#include <gmock/gmock.h>

#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

using Confusion = std::vector<std::vector<double>>;

TEST(Scores, AucCountsATieHalfInAnyOrder) {
  std::array<Index, 4> order = {0, 1, 2, 3};
  const Floats truth = {0, 0, 1, 1};
  const Floats logits = {-2, 0, 0, 2};
  do {
    Matrix one(4, 1);
    Matrix two(4, 2);
    Matrix labels(4, 1);
    for (Index row = 0; row < 4; ++row) {
      one(row, 0) = two(row, 1) = logits[order.at(row)];
      labels(row, 0) = truth[order.at(row)];
    }
    for (const ClassScores& scores : {score_classes(BCEWithLogits{}, one, labels),
                                      score_classes(CrossEntropy{}, two, labels)}) {
      EXPECT_EQ(scores.auc, 0.875);
      EXPECT_EQ(scores.accuracy, 0.75);
      EXPECT_DOUBLE_EQ(*scores.f1, 2.0 / 3);
      EXPECT_DOUBLE_EQ(scores.log_loss, (std::log(2) + std::log1p(std::exp(-2))) / 2);
      EXPECT_EQ(scores.confusion, (Confusion{{2, 0}, {1, 1}}));
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST(Scores, SeveralClassesAreAveragedAndAWeightCountsAsRepeats) {
  // Class 3 is in no row and never predicted.
  const Matrix logits = {{2, 0, 0, -9}, {0, 1, 0, -9}, {0, 2, 0, -9}, {0, 0, 3, -9}};
  const ClassScores scores =
      score_classes(CrossEntropy{}, logits, column_of({0, 0, 1, 2}), column_of({1, 2, 1, 1}));
  EXPECT_EQ(scores.confusion, (Confusion{{1, 2, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 0}}));
  EXPECT_DOUBLE_EQ(scores.accuracy, 0.6);
  EXPECT_DOUBLE_EQ(*scores.f1, (0.5 + 0.5 + 1) / 3);
  EXPECT_EQ(scores.auc, 1);

  const Dataset data = largest_feature(60, 4, 4);
  const Matrix outputs = noise(60, 4, 5);
  Matrix weights = filled(60, 1, 0);
  std::fill_n(weights.data(), 35, 3);
  const ClassScores weighted = score_classes(CrossEntropy{}, outputs, data.targets, weights);
  const ClassScores part =
      score_classes(CrossEntropy{}, outputs.view().slice(0, 35), data.targets.view().slice(0, 35));
  EXPECT_NEAR(*weighted.auc, *part.auc, 1e-12);
  EXPECT_NEAR(weighted.log_loss, part.log_loss, 1e-12);
}

TEST(Scores, HugeLogitsKeepTheirLossAndRank) {
  const ClassScores scores =
      score_classes(CrossEntropy{}, Matrix{{0, 100}, {0, 200}}, column_of({0, 1}));
  EXPECT_EQ(scores.log_loss, 50);
  EXPECT_EQ(scores.auc, 1);
}

TEST(Scores, ThoseThatMeanNothingAreAbsent) {
  const ClassScores scores = score_classes(BCEWithLogits{}, column_of({-1, -2}), Matrix(2, 1));
  EXPECT_EQ(scores.auc, std::nullopt);
  EXPECT_EQ(scores.f1, std::nullopt);
  EXPECT_EQ(score_classes(CrossEntropy{}, Matrix{{NAN, 0}, {0, 1}}, column_of({0, 1})).accuracy,
            0.5);
  EXPECT_EQ(score_values(column_of({1, 2}), filled(2, 1, 0.1f)).r2, std::nullopt);
  EXPECT_THAT([] { return score_classes(CrossEntropy{}, Matrix(1, 2), Matrix{{2}}); },
              FailsWith(ErrorKind::invalid_argument, "label 2"));
}

TEST(Scores, OfValues) {
  const ValueScores scores = score_values(column_of({1, 2, 8}), column_of({0, 2, 4}));
  EXPECT_DOUBLE_EQ(scores.mse, 17.0 / 3);
  EXPECT_DOUBLE_EQ(scores.mae, 5.0 / 3);
  EXPECT_DOUBLE_EQ(*scores.r2, 1 - 17.0 / 8);
}

}  // namespace
}  // namespace lamina::testing
