#include <gmock/gmock.h>

#include "support/devices.h"
#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

using Precisions = OnDevice;

TEST_P(Precisions, EachLearnsAsFp32DoesOrIsRefusedByName) {
  const Dataset data = largest_feature(600, 12, 4);
  const auto loss_in = [&](Precision precision) {
    Model model = sequential(12, {Linear{24}, ReLU{}, Linear{4}});
    Trainer trainer(model, CrossEntropy{}, Adam{0.02}, {device(), precision});
    const double loss = trainer.fit(data, {.epochs = 6, .batch_size = 64}).epochs.back().train.loss;
    EXPECT_EQ(trainer.placement()->precision, precision);
    return loss;
  };
  const double exact = loss_in(Precision::fp32);
  EXPECT_LT(exact, 0.3);
  for (const Precision precision : {Precision::tf32, Precision::bf16, Precision::fp16}) {
    if (has(device(), precision)) {
      EXPECT_NEAR(loss_in(precision), exact, 0.01) << name(precision);
    } else {
      EXPECT_THAT([&] { loss_in(precision); },
                  FailsWith(ErrorKind::device, "has no " + std::string(name(precision))));
    }
  }
}

LAMINA_TEST_ON(Precisions, all_devices());

class CudaFp16 : public OnCuda {
 protected:
  static Trainer trainer_of(Model& model, const Loss& loss, const Optimizer& optimizer) {
    return {model, loss, optimizer, {Device::cuda(), Precision::fp16}};
  }

  const Matrix zero = {{0}};
  const Matrix one = {{1}};
};

TEST_F(CudaFp16, AdamLeavesAWeightWithNoGradientAlone) {
  Model model = one_weight(1);
  trainer_of(model, MSE{}, Adam{0.1}).step(zero, zero);
  EXPECT_EQ(values_of(model), Floats{1});
}

TEST_F(CudaFp16, SmallUpdatesAddUpInTheMasterWeights) {
  Model model = one_weight(1);
  trainer_of(model, L1{}, SGD{1e-4}).fit({one, zero}, {.epochs = 100});
  EXPECT_THAT(values_of(model), Near({0.99f}, 5e-6f));
}

TEST_F(CudaFp16, AStepThatOverflowsLeavesNoTrace) {
  const auto train = [&](bool with_overflow) {
    Model model = one_weight(1);
    Trainer trainer = trainer_of(model, MSE{}, Adam{0.125});
    trainer.step(one, zero);
    if (with_overflow) trainer.step(one, Matrix{{1e6f}});
    trainer.step(one, zero);
    return std::pair(values_of(model), values_of(trainer.gradients()));
  };
  EXPECT_EQ(train(true), train(false));
  EXPECT_EQ(train(true).second, Floats{1.75f});
}

TEST_F(CudaFp16, TinyGradientsOfALargeBatchDoNotVanish) {
  Model model = one_weight(0);
  Trainer trainer = trainer_of(model, MSE{}, SGD{0});
  trainer.step(filled(4096, 1, 1), filled(4096, 1, 0x1p-20f));
  EXPECT_EQ(values_of(trainer.gradients()), Floats{-0x1p-19f});
}

}  // namespace
}  // namespace lamina::testing
