// Sizes past what 32 bits count. These need about 9 GB, so they run only when asked for with
// --gtest_also_run_disabled_tests.

#include <gmock/gmock.h>

#include "support/devices.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

using Large = OnDevice;

TEST_P(Large, DISABLED_TheRowPastTwoBillionValuesIsReached) {
  constexpr Index rows = 524'289;
  constexpr Index cols = 4096;
  Dataset data = {Matrix(rows, cols), Matrix(rows, 1)};
  const Matrix last = noise(1, cols);
  std::ranges::copy(last.values(), &data.features(rows - 1, 0));
  data.targets(rows - 1, 0) = 100;

  Model model = sequential(cols, {Linear{1, false}});
  const Predictor predictor(model, {device()});
  const float alone = predictor.outputs(last)(0, 0);
  EXPECT_NEAR(predictor.outputs(data.features)(rows - 1, 0), alone, 1e-5);

  // Shuffled and resident, and then in one batch. Only the last row has a loss.
  Trainer trainer(model, L1{}, SGD{0}, {device()});
  for (const Index batch_size : {Index{4096}, rows}) {
    EXPECT_NEAR(trainer.fit(data, {.batch_size = batch_size}).epochs[0].train.loss * rows,
                100 - alone, 1e-3);
  }
}

TEST_P(Large, DISABLED_TwentyMillionRightAnswersAreAllCounted) {
  constexpr Index rows = 20'000'000;
  const Predictor predictor(constant({1, 0}), {.device = device(), .loss = CrossEntropy{}});
  const Metrics metrics = predictor.evaluate({Matrix(rows, 1), Matrix(rows, 1)});
  EXPECT_EQ(metrics.accuracy, 1);
  EXPECT_NEAR(metrics.loss, std::log1p(std::exp(-1.0)), 1e-6);
}

LAMINA_TEST_ON(Large, fast_devices());

}  // namespace
}  // namespace lamina::testing
