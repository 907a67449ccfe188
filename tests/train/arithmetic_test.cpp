// Places where the obvious formula gives a wrong number.

#include <gmock/gmock.h>

#include "support/devices.h"
#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

class Arithmetic : public OnDevice {
 protected:
  struct LossAndGradient {
    double loss;
    Floats gradient;
  };

  /// For a model made by constant().
  static LossAndGradient one_step(Model model, const Loss& loss, const Floats& targets) {
    Trainer trainer(model, loss, SGD{0}, {device()});
    trainer.step(Matrix{{0}}, row_of(targets));
    return {trainer.take_metrics().loss, trainer.gradients().at(1).values};
  }

  static Floats outputs(const Model& model, const Matrix& x) {
    return values_of(Predictor(model, {device()}).outputs(x));
  }

  static Floats apply(const std::string& layer, const Floats& x) {
    return outputs(sequential(std::ssize(x), parse_layers(layer)), row_of(x));
  }

  /// Under L1, an output far above its target has a gradient of 1.
  static float slope(const std::string& layer, float x) {
    return one_step(constant({x}, parse_layers(layer)), L1{}, {-1000}).gradient.at(0);
  }

  static Floats after_one_step(Model model, const Loss& loss, const Optimizer& optimizer, float x,
                               float y) {
    Trainer(model, loss, optimizer, {device()}).step(Matrix{{x}}, Matrix{{y}});
    return values_of(model);
  }
};

TEST_P(Arithmetic, HugeLogitsKeepTheirLossAndGradient) {
  const auto [entropy, entropy_gradient] =
      one_step(constant({1000, 0, -1000}), CrossEntropy{}, {2});
  EXPECT_EQ(entropy, 2000);
  EXPECT_EQ(entropy_gradient, (Floats{1, 0, -1}));
  const auto [bce, bce_gradient] = one_step(constant({100}), BCEWithLogits{}, {0});
  EXPECT_EQ(bce, 100);
  EXPECT_EQ(bce_gradient, Floats{1});
}

TEST_P(Arithmetic, ActivationsAreRightFarOut) {
  EXPECT_THAT(apply("tanh", {-100, 100}), Near({-1, 1}, 1e-7f));
  EXPECT_THAT(apply("sine", {-1e30f, 1e30f}), Near({0, 0}, 1.001f));
  EXPECT_THAT(apply("sigmoid", {-100, 100}), Near({0, 1}, 1e-7f));
  EXPECT_THAT(apply("elu", {-100, 100}), Near({-1, 100}, 1e-7f));
  for (const char* name : {"softplus", "silu", "gelu", "gelu_tanh", "mish"}) {
    EXPECT_THAT(apply(name, {-100, 100}), Near({0, 100}, 1e-7f)) << name;
    EXPECT_THAT((Floats{slope(name, -100), slope(name, 100)}), Near({0, 1}, 1e-7f)) << name;
  }
  EXPECT_THAT(apply("sine", {1000, -30'000}),
              Near({std::sin(1000.0f), std::sin(-30'000.0f)}, 5e-7f));
}

TEST_P(Arithmetic, ActivationsAreRightNearZero) {
  EXPECT_THAT(apply("gelu", {1}), Near({0.8413447f}, 2e-7f));
  EXPECT_THAT(apply("gelu_tanh", {1}), Near({0.8411920f}, 2e-7f));
  EXPECT_THAT(apply("sigmoid", {1, 9}), Near({0.73106f, 0.99988f}, 5e-6f));
  EXPECT_THAT(apply("sigmoid", {-10}), Near({4.5398e-5f}, 5e-10f));
  EXPECT_THAT(apply("tanh", {1e-6f}), Near({1e-6f}, 1e-12f));
  EXPECT_EQ((Floats{slope("relu", 0), slope("sigmoid", 0), slope("tanh", 0)}),
            (Floats{0, 0.25f, 1}));
}

TEST_P(Arithmetic, NanPassesThroughEveryLayer) {
  for (const char* name : {"relu", "leaky_relu", "sigmoid", "tanh", "softplus", "silu", "gelu",
                           "gelu_tanh", "elu", "mish", "sine", "layernorm", "1,relu"}) {
    EXPECT_THAT(apply(name, {NAN}), Near({NAN}, 0)) << name;
  }
}

TEST_P(Arithmetic, ARowWithANanLogitIsNoClass) {
  const Predictor predictor(sequential(3, {Flatten{}}),
                            {.device = device(), .loss = CrossEntropy{}});
  const Matrix logits = {{NAN, NAN, NAN}, {5, NAN, 1}, {1, 2, 2}};
  EXPECT_THAT(values_of(predictor.classes(logits)), Near({NAN, NAN, 1}, 0));
  EXPECT_THAT(values_of(predictor.probabilities(logits.view().slice(1, 1))),
              Near({NAN, NAN, NAN}, 0));

  // From finite data, so that it is scored: infinity less infinity.
  Model model = constant({0, 0}, {Linear{2}});
  model.set_tensor("0.weight", Floats{3e38f, 3e38f});
  model.set_tensor("1.weight", Floats{0, 0, 1, -1});
  if (device().kind == Device::Kind::reference) return;  // Doubles do not overflow here.
  const Metrics metrics = Predictor(model, {.device = device(), .loss = CrossEntropy{}})
                              .evaluate({Matrix{{10}}, Matrix{{0}}});
  EXPECT_TRUE(std::isnan(metrics.loss));
  EXPECT_EQ(metrics.accuracy, 0);
}

TEST_P(Arithmetic, NormsSurviveALargeMean) {
  const Floats values = {10'000, 10'001, 10'002, 10'003};
  const Floats standard = {-1.341635f, -0.447212f, 0.447212f, 1.341635f};
  EXPECT_THAT(apply("layernorm", values), Near(standard, 1e-6f));
  Model model = sequential(1, {BatchNorm{}});
  EXPECT_THAT(values_of(Trainer(model, MSE{}, SGD{}, {device()}).forward(column_of(values))),
              Near(standard, 1e-6f));
}

TEST_P(Arithmetic, BatchNormTracksTheUnbiasedVarianceAndPredictsWithIt) {
  Model model = sequential(1, {BatchNorm{}});
  EXPECT_THAT(values_of(Trainer(model, MSE{}, SGD{}, {device()}).forward(column_of({1, 2, 3, 6}))),
              Near({-1.069043f, -0.534522f, 0, 1.603565f}, 1e-6f));
  EXPECT_THAT(values_of(model), Near({1, 0, 0.3f, 1.366667f, 1}, 1e-6f));
  EXPECT_NEAR(outputs(model, column_of({3})).at(0), 2.309569, 1e-6);
  EXPECT_NEAR(outputs(model, column_of({3, 900, -40})).at(0), 2.309569, 1e-6);
}

TEST_P(Arithmetic, BatchNormTakesALoneLastRowWithTheBatchBefore) {
  const Dataset data = {noise(33, 4), noise(33, 1)};
  const auto train = [&](Index batch_size) {
    Model model = sequential(4, {Linear{3}, BatchNorm{}, Linear{1}});
    Trainer(model, MSE{}, SGD{0.1}, {device()}).fit(data, {.batch_size = batch_size});
    return values_of(model);
  };
  EXPECT_EQ(train(32), train(33));
  EXPECT_THAT([&] { train(1); }, FailsWith(ErrorKind::invalid_argument, "batchnorm", "one row"));
}

TEST_P(Arithmetic, AShortLastBatchCountsByItsRows) {
  const FitOptions in_order = {.batch_size = 2, .shuffle = false};
  Model model = one_weight(0);
  const Dataset losses_1_1_4 = {column_of({0, 0, 0}), column_of({1, 1, 2})};
  EXPECT_EQ(
      Trainer(model, MSE{}, SGD{0.1}, {device()}).fit(losses_1_1_4, in_order).epochs[0].train.loss,
      2);
  const Dataset only_the_last = {column_of({0, 0, 1}), column_of({0, 0, 1})};
  Trainer(model, MSE{}, SGD{0.1}, {device()}).fit(only_the_last, in_order);
  EXPECT_EQ(values_of(model), Floats{0.2f});
}

TEST_P(Arithmetic, MseMatchesRowsOneToOneAndAveragesOverOutputs) {
  const Matrix values = column_of({1, 2, 3});
  EXPECT_EQ(
      Predictor(one_weight(1), {.device = device(), .loss = MSE{}}).evaluate({values, values}).loss,
      0);
  EXPECT_EQ(one_step(constant({1, 3}), MSE{}, {0, 0}).loss, 5);
}

TEST_P(Arithmetic, EachOptimizerDecaysInItsOwnWay) {
  Model ones = constant({1});
  ones.set_tensor("0.weight", Floats{1});
  const auto decayed = [&](const Optimizer& optimizer) {
    return after_one_step(ones, MSE{}, optimizer, 0, 1);
  };
  EXPECT_THAT(decayed(Adam{.lr = 0.1, .weight_decay = 0.1}), Near({0.9f, 0.9f}, 2e-7f));
  EXPECT_THAT(decayed(AdamW{.lr = 0.1, .weight_decay = 0.1}), Near({0.99f, 0.99f}, 2e-7f));
  EXPECT_THAT(decayed(SGD{.lr = 0.1, .weight_decay = 0.1}), Near({0.99f, 0.99f}, 2e-7f));
}

TEST_P(Arithmetic, AdamAddsEpsAfterItsBiasCorrection) {
  EXPECT_THAT(after_one_step(one_weight(0), L1{}, Adam{0.1}, 1e-8f, -1), Near({-0.05f}, 1e-7f));
}

TEST_P(Arithmetic, Fp32IsNotTf32) {
  constexpr float fine = 1.000244140625f;
  Matrix identity(256, 256);
  for (Index i = 0; i < 256; ++i) identity(i, i) = 1;
  Model model = sequential(256, {Linear{256, false}});
  model.set_tensor("0.weight", identity.values());
  const Predictor predictor(model, {device()});
  EXPECT_THAT(values_of(predictor.outputs(filled(256, 256, fine))), ::testing::Each(fine));
  EXPECT_EQ(predictor.placement()->precision, Precision::fp32);
}

TEST_P(Arithmetic, RowsOfWeightZeroChangeNothingEvenAsAWholeBatch) {
  Model model = one_weight(0);
  const Dataset data = {column_of({5, 5, 1, 5}), column_of({9, 9, 1, 9}), column_of({0, 0, 3, 0})};
  const History history =
      Trainer(model, MSE{}, SGD{0.1}, {device()}).fit(data, {.batch_size = 2, .shuffle = false});
  EXPECT_EQ(history.epochs[0].train.loss, 1);
  EXPECT_THAT(values_of(model), Near({0.2f}, 1e-7f));
}

TEST_P(Arithmetic, ABatchMayHaveMoreRowsThanAGridHasBlocks) {
  constexpr Index rows = 70'000;
  Dataset data = {Matrix(rows, 1), Matrix(rows, 1)};
  data.features(rows - 1, 0) = 1;
  data.targets(rows - 1, 0) = rows;
  Model model = sequential(1, {Linear{1, false}, LeakyReLU(1)});
  model.set_tensor("0.weight", Floats{0});
  Trainer(model, MSE{}, SGD{0.1}, {device()}).step(data);
  EXPECT_THAT(values_of(model), Near({0.2f}, 1e-7f));
}

LAMINA_TEST_ON(Arithmetic, all_devices());

}  // namespace
}  // namespace lamina::testing
