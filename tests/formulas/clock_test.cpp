#include "formulas/clock.h"

#include <gtest/gtest.h>

namespace lamina {
namespace {

const UpdateRule adam = {.kind = UpdateKind::adam, .beta1 = 0.5, .beta2 = 0.75};

void take_step(Clock& clock, double squares) {
  clock.inspect(squares, 0, 1);
  clock.advance(adam);
}

TEST(LossScale, HalvesOnOverflowAndDoublesAfterACalm) {
  Clock clock(adam, true);
  take_step(clock, INFINITY);
  EXPECT_TRUE(clock.skips);
  EXPECT_EQ(clock.loss_scale, Clock::first_loss_scale / 2);
  EXPECT_EQ(clock.beta1_power, 0.5) << "a skipped step is no update";

  for (int step = 1; step < Clock::steps_to_double_scale; ++step) take_step(clock, 1);
  EXPECT_EQ(clock.loss_scale, Clock::first_loss_scale / 2);
  take_step(clock, 1);
  EXPECT_EQ(clock.loss_scale, Clock::first_loss_scale);
}

TEST(LossScale, StopsHidingGradientsThatNoScaleCanMend) {
  Clock clock(adam, true);
  for (int step = 0; step < 40; ++step) take_step(clock, NAN);
  EXPECT_FALSE(clock.skips);
}

}  // namespace
}  // namespace lamina
