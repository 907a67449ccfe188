#include <gmock/gmock.h>

#include <array>

#include "support/expect_error.h"
#include "sweep/sweep_samples.h"

namespace lamina::testing {
namespace {

using ::testing::ElementsAre;

TEST(LearningCurve, ShowsTheGapCloseAsRowsAreAdded) {
  const Curve curve =
      learning_curve(saddle(150), {{{"layers", "16,tanh,out"}}}, by_layers(MSE{}, {.epochs = 100}));
  EXPECT_EQ(curve.setting, "rows");
  ASSERT_THAT(values_of(curve.points, "rows"), ElementsAre("20", "40", "60", "80", "100", "120"));
  const auto gap = [](const Evaluation& point) {
    return point.validation.score.mean - point.train.score.mean;
  };
  EXPECT_GT(gap(curve.points.front()), 5 * gap(curve.points.back()));
  EXPECT_EQ(curve.points[1].rows, 40);

  const SweepResult whole =
      sweep(saddle(150), {{"layers", "16,tanh,out"}}, by_layers(MSE{}, {.epochs = 100}));
  EXPECT_EQ(validation_losses({&curve.points.back(), 1}), validation_losses(whole.ranking));
}

TEST(LearningCurve, TrainsOnNestedRowsWithTheirShareOfEachClass) {
  // The total error spells out the training rows in binary.
  Dataset powers = {noise(14, 1), Matrix(14, 1)};
  for (Index row = 0; row < 14; ++row) powers.targets(row, 0) = static_cast<float>(1 << row);
  const Curve nested =
      learning_curve({powers, {.scale_targets = false}}, {}, fixed_answer(L1{}, {0}), {.folds = 7},
                     std::array{8.0, 2.0, 1.0, 0.25});
  ASSERT_THAT(values_of(nested.points, "rows"), ElementsAre("2", "3", "8", "12"));
  unsigned long before = 0;
  for (const Evaluation& point : nested.points) {
    const unsigned long rows =
        std::lround(point.fits[3].train.loss * static_cast<double>(point.rows));
    EXPECT_EQ(std::popcount(rows), point.rows);
    EXPECT_EQ(rows & before, before);
    before = rows;
  }

  Dataset sorted = {noise(100, 1), Matrix(100, 1)};
  for (Index row = 25; row < 100; ++row) sorted.targets(row, 0) = 1;
  const Curve shares =
      learning_curve({sorted, {.classes = 2}}, {}, fixed_answer(CrossEntropy{}, {1, 0}), {},
                     std::array{4.0, 8.0, 40.0});
  for (const Evaluation& point : shares.points) EXPECT_EQ(point.train.mean.accuracy, 0.25);
}

TEST(LearningCurve, RefusesSizesThatNoFoldHas) {
  for (const double size : {17.0, 2.5, 0.0, double{NAN}}) {
    EXPECT_THAT([&] { learning_curve(saddle(20), {}, fixed_answer(L1{}, {0}), {}, {&size, 1}); },
                FailsWith(ErrorKind::invalid_argument, "a size"));
  }
}

TEST(ValidationCurve, KeepsTheOrderOfItsSettingAndIsASliceOfASweep) {
  const Dataset data = saddle(60);
  const SweepResult result =
      sweep(data, {{"layers", "{out|8,tanh,out}"}, {"lr", "{0.0001|0.05|0.001}"}, {"fixed", "1"}},
            by_layers());
  const std::vector<Curve> slices = validation_curves(result);
  ASSERT_EQ(slices.size(), 2);
  EXPECT_EQ(slices[0].setting, "layers");
  EXPECT_THAT(values_of(slices[0].points, "lr"), ElementsAre("0.05", "0.05"));

  const Curve curve = validation_curve(
      data, {{"layers", "8,tanh,out"}, {"lr", "{0.0001|0.05|0.001}"}}, by_layers());
  EXPECT_EQ(curve.setting, "lr");
  EXPECT_THAT(values_of(curve.points, "lr"), ElementsAre("0.0001", "0.05", "0.001"));
  EXPECT_EQ(validation_losses(curve.points), validation_losses(slices[1].points));
}

TEST(ValidationCurve, NeedsJustOneSettingThatVaries) {
  EXPECT_THAT([] { validation_curve(saddle(20), {{"layers", "out"}}, by_layers()); },
              FailsWith(ErrorKind::invalid_argument, "needs a setting with alternatives"));
  EXPECT_THAT(
      [] { validation_curve(saddle(20), {{"layers", "{out|1}"}, {"lr", "{1|2}"}}, by_layers()); },
      FailsWith(ErrorKind::invalid_argument, "layers and lr both vary"));
}

}  // namespace
}  // namespace lamina::testing
