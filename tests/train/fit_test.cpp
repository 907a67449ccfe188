#include <gmock/gmock.h>

#include "support/devices.h"
#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

using Fit = OnDevice;

Floats each_epoch(const History& history, double (*figure)(const Epoch&)) {
  Floats figures;
  for (const Epoch& epoch : history.epochs) figures.push_back(static_cast<float>(figure(epoch)));
  return figures;
}

double validation_loss(const Epoch& epoch) { return epoch.validation->loss; }

TEST_P(Fit, KeepsTheBestEpochWithItsStatisticsWhenEpochsRunOutFirst) {
  // Nothing trains, so the callback alone sets the next epoch's validation loss, through the bias.
  Model model = sequential(1, {BatchNorm{}});
  model.set_tensor("0.weight", Floats{0});
  const Floats losses = {0.9f, 0.5f, 0.6f, 0.7f, 0};
  model.set_tensor("0.bias", Floats{losses[0]});
  const Dataset data = {column_of({1, 2, 3, 6}), Matrix(4, 1)};
  Floats at_epoch_2;
  const auto steer = [&](const Epoch& epoch) {
    if (epoch.number == 2) at_epoch_2 = values_of(model);
    model.set_tensor("0.bias", Floats{losses.at(epoch.number)});
  };

  const History history =
      Trainer(model, L1{}, SGD{0}, {device()})
          .fit(data, {.epochs = 4, .validation = data, .patience = 10, .on_epoch = steer});
  EXPECT_THAT(each_epoch(history, validation_loss), Near({0.9f, 0.5f, 0.6f, 0.7f}, 1e-6f));
  EXPECT_EQ(history.kept_epoch, 2);
  EXPECT_EQ(values_of(model), at_epoch_2);
  EXPECT_THAT(model.tensor("0.running_mean").values, Near({0.57f}, 1e-6f));
  EXPECT_EQ(Predictor(model, {device()}).evaluate(data).loss, 0.5);
}

TEST_P(Fit, StopsWhenPatienceRunsOut) {
  // The weight climbs by 1 an epoch, and validation wants 3.
  Model model = one_weight(0);
  Trainer trainer(model, L1{}, SGD{1}, {device()});
  const Dataset validation = {{{1}}, {{3}}};
  const History history = trainer.fit({Matrix{{1}}, Matrix{{100}}},
                                      {.epochs = 50, .validation = validation, .patience = 2});
  EXPECT_EQ(each_epoch(history, validation_loss), (Floats{2, 1, 0, 1, 2}));
  EXPECT_EQ(history.steps, 5);
  EXPECT_EQ(values_of(model), Floats{3});
  EXPECT_EQ(trainer.evaluate(validation).loss, 0);
}

TEST_P(Fit, FollowsItsScheduleAndThenReturnsToTheBaseRate) {
  // With a gradient of -1, the weight is the sum of the rates.
  const Dataset data = {column_of({1, 1}), column_of({100, 100})};
  Model model = one_weight(0);
  Trainer trainer(model, L1{}, SGD{1}, {device()});
  const History history = trainer.fit(
      data, {.epochs = 3, .batch_size = 1, .schedule = StepDecay{1, 0.5}, .warmup_steps = 4});
  EXPECT_EQ(each_epoch(history, [](const Epoch& epoch) { return epoch.rate; }),
            (Floats{0.5f, 0.5f, 0.25f}));
  EXPECT_EQ(values_of(model), Floats{0.25f + 0.5f + 0.375f + 0.5f + 0.25f + 0.25f});
  trainer.step(data);
  EXPECT_EQ(values_of(model), Floats{3.125f});
}

TEST_P(Fit, ReportsRegressionInTheTargetsOwnUnits) {
  Dataset data = {column_of({1000, 1002, 1004, 1006}), column_of({500, 700, 900, 1100})};
  Model model = sequential(1, {Linear{1}});
  model.set_scaling(standard_scaling(data.features), standard_scaling(data.targets));
  Trainer trainer(model, MSE{}, SGD{0.5}, {device()});
  trainer.fit(data, {.epochs = 3});
  EXPECT_THAT(values_of(Predictor(model, {device()}).outputs(column_of({1001}))),
              Near({600}, 1e-2f));

  data.targets = column_of({510, 690, 890, 1110});
  const Metrics metrics = trainer.evaluate(data);
  EXPECT_NEAR(metrics.loss, 100, 1e-2);
  EXPECT_NEAR(*metrics.mse, 100, 1e-2);
  EXPECT_NEAR(*metrics.r2, 1 - 100.0 / 50'100, 1e-6);
  EXPECT_EQ(trainer.evaluate({data.features, filled(4, 1, 0.1f)}).r2, std::nullopt);
}

TEST_P(Fit, ThatDivergesNamesTheEpochAndTheCauseAndLeavesTheModelAlone) {
  Model model = one_weight(1);
  Trainer trainer(model, MSE{}, SGD{1e30}, {device()});
  const Dataset data = {{{1}}, {{0}}};
  EXPECT_THAT([&] { trainer.fit(data, {50}); },
              FailsWith(ErrorKind::diverged, "in epoch ", "the learning rate, 1e+30"));
  EXPECT_THAT([&] { trainer.fit({Matrix{{5e9f}}, data.targets}); },
              FailsWith(ErrorKind::diverged, "in epoch 1", "features reach 5e+09"));
  EXPECT_EQ(values_of(model), Floats{1});

  trainer.set_learning_rate(0.25);
  trainer.fit(data);
  EXPECT_EQ(values_of(model), Floats{0.5f});
}

TEST_P(Fit, ThatBlowsUpButStaysFiniteHasDivergedToo) {
  const Dataset data = {noise(20, 3), noise(20, 1)};
  Model model = sequential(3, {Linear{4}, Linear{1}});
  EXPECT_THAT([&] { Trainer(model, MSE{}, Adam{1e4}, {device()}).fit(data, {3}); },
              FailsWith(ErrorKind::diverged, "millionfold"));

  // A loss that was huge from the start is no divergence.
  model = one_weight(1e6f);
  Trainer trainer(model, MSE{}, Adam{1}, {device()});
  trainer.fit({Matrix{{1}}, Matrix{{0}}}, {2});
  EXPECT_EQ(trainer.evaluate({Matrix{{1}}, Matrix{{999'998}}}).loss, 0);
}

TEST_P(Fit, TakesHubersDeltaInTheTargetsOwnUnits) {
  // The scaled error is 5 and the scaled delta 2, which is then the gradient.
  Model model = one_weight(0);
  model.set_scaling({}, {{0}, {100}});
  Trainer trainer(model, Huber{200}, SGD{1}, {device()});
  trainer.step(Matrix{{1}}, Matrix{{500}});
  EXPECT_FLOAT_EQ(trainer.take_metrics().loss, 200 * (500 - 100));
  EXPECT_EQ(values_of(model), Floats{2});
}

TEST_P(Fit, BlamesTheCellWhenTheDataIsNotFinite) {
  Model model = sequential(3, {Linear{4}, Tanh{}, Linear{1}});
  Trainer trainer(model, MSE{}, SGD{}, {device()});
  for (const float bad : {NAN, INFINITY}) {
    Dataset data = {noise(9, 3), noise(9, 1)};
    data.features(5, 2) = bad;
    EXPECT_THAT([&] { trainer.fit(data); },
                FailsWith(ErrorKind::invalid_argument, "row 5", "feature column 2"));
  }
}

TEST_P(Fit, LetsCallbacksWatchAndScore) {
  const Dataset data = largest_feature(100, 4, 2);
  Model model = sequential(4, {Linear{2}});
  Trainer trainer(model, CrossEntropy{}, SGD{0.5}, {device()});
  std::vector<Index> finished;
  Floats scores;
  const History history =
      trainer.fit(data, {.epochs = 2,
                         .batch_size = 30,
                         .validation = data,
                         .on_progress =
                             [&](const Progress& at) {
                               if (at.batch == at.batches) finished.push_back(at.epoch * at.batch);
                             },
                         .on_epoch =
                             [&](const Epoch&) {
                               scores.push_back(static_cast<float>(trainer.evaluate(data).loss));
                             }});
  EXPECT_EQ(finished, (std::vector<Index>{4, 8}));
  // The fit and the scoring take different paths, which sum in different orders.
  EXPECT_THAT(scores,
              ::testing::Pointwise(::testing::FloatEq(), each_epoch(history, validation_loss)));
  EXPECT_THAT(
      [&] { trainer.fit(data, {.on_progress = [&](const Progress&) { trainer.evaluate(data); }}); },
      FailsWith(ErrorKind::invalid_argument, "on_progress"));
}

TEST_P(Fit, KeepsAModelAndItsTrainersInStep) {
  const Dataset data = {{{1}}, {{100}}};
  std::optional<Model> model = one_weight(0);
  Trainer by_ones(*model, L1{}, SGD{1}, {device()});
  by_ones.step(data);
  const Model copy = *model;
  Trainer(*model, L1{}, SGD{10}, {device()}).step(data);
  by_ones.step(data);
  EXPECT_EQ(values_of(*model), Floats{12});
  EXPECT_EQ(values_of(copy), Floats{1});

  *model = copy;
  by_ones.step(data);
  EXPECT_EQ(values_of(*model), Floats{2});

  model->set_tensor("0.weight", Floats{50});
  by_ones.step(data);
  model.reset();
  EXPECT_EQ(by_ones.evaluate(data).loss, 49);
}

TEST_P(Fit, TakesBatchesOfEverChangingSize) {
  Model model = one_weight(0);
  Trainer trainer(model, L1{}, SGD{1}, {device()});
  const Dataset data = {filled(80, 1, 1), filled(80, 1, 1000)};
  for (Index step = 0; step < 50; ++step) trainer.step(data.view().slice(0, 1 + step * 37 % 80));
  EXPECT_THAT(values_of(model), Near({50}, 1e-3f));
}

LAMINA_TEST_ON(Fit, all_devices());

class Refusal : public ::testing::Test {
 protected:
  void expect_fit_refused(const Loss& loss, const DataView& data, const std::string& cause,
                          const FitOptions& options = {}) {
    Trainer trainer(model, loss, SGD{}, {Device::cpu()});
    EXPECT_THAT([&] { trainer.fit(data, options); }, FailsWith(ErrorKind::invalid_argument, cause));
  }

  void expect_trainer_refused(const Loss& loss, const Optimizer& optimizer,
                              const std::string& cause, const TrainerOptions& options = {}) {
    EXPECT_THAT([&] { return Trainer(model, loss, optimizer, options); },
                FailsWith(ErrorKind::invalid_argument, cause));
  }

  Model model = sequential(2, {Linear{4}, ReLU{}, Linear{3}});
  Matrix x = noise(2, 2);
  Matrix labels = column_of({0, 2});
};

TEST_F(Refusal, OfDataThatDoesNotFit) {
  expect_fit_refused(CrossEntropy{}, {noise(2, 5), labels},
                     "takes 2 features, but the training data has 5");
  expect_fit_refused(CrossEntropy{}, {noise(3, 2), labels}, "3 rows of features, but 2 of targets");
  expect_fit_refused(CrossEntropy{}, {Matrix(0, 2), Matrix(0, 1)}, "no rows");
  expect_fit_refused(CrossEntropy{}, {x, noise(2, 3)}, "one column of class indices");
  for (const float label : {3.0f, -1.0f, 0.5f, NAN, 1e20f}) {
    expect_fit_refused(CrossEntropy{}, {x, column_of({0, label})},
                       "row 1 of the training data has label");
  }
  expect_fit_refused(MSE{}, {x, labels},
                     "3 outputs, but the targets of the training data have 1 column");
  expect_fit_refused(BCEWithLogits{}, {x, filled(2, 3, 2)}, "bce takes 0 to 1");
  expect_fit_refused(CrossEntropy{}, {x, labels, column_of({1, -1})}, "weight -1");
  expect_fit_refused(CrossEntropy{}, {x, labels, column_of({0, 0})}, "weight 0");
  expect_fit_refused(CrossEntropy{}, {x, labels, column_of({0, 1e-37f})}, "rescale");
  expect_fit_refused(CrossEntropy{}, {x, labels}, "the validation data has 1",
                     {.validation = DataView{labels, labels}});
}

TEST_F(Refusal, OfSettingsOutOfRange) {
  expect_fit_refused(CrossEntropy{}, {x, labels}, "epochs", {.epochs = 0});
  expect_fit_refused(CrossEntropy{}, {x, labels}, "needs validation data", {.patience = 3});
  expect_fit_refused(CrossEntropy{}, {x, labels}, "every 0 epochs", {.schedule = StepDecay{0}});
  expect_trainer_refused(MSE{}, SGD{-1}, "learning rate");
  expect_trainer_refused(MSE{}, SGD{NAN}, "learning rate");
  expect_trainer_refused(MSE{}, SGD{.nesterov = true}, "momentum");
  expect_trainer_refused(MSE{}, Adam{.beta2 = 1}, "beta2");
  expect_trainer_refused(Huber{0}, SGD{}, "delta");
  expect_trainer_refused(CrossEntropy{{1, 2}}, SGD{}, "2 weights, but the model has 3 outputs");
  expect_trainer_refused(MSE{}, SGD{}, "cannot freeze layer 1", {.frozen = {1}});
  expect_trainer_refused(MSE{}, SGD{}, "nothing to train", {.frozen = {0, 2}});
}

TEST_F(Refusal, OfAGpuThatIsNotThere) {
  EXPECT_THAT([&] { return Trainer(model, MSE{}, SGD{}, {Device::cuda(99)}); },
              FailsWith(ErrorKind::device, "no GPU"));
}

}  // namespace
}  // namespace lamina::testing
