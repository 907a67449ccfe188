// Several ranks train as one process does, but for rounding, and hold the same bits.

#include "ranks/world.h"

namespace lamina::testing {
namespace {

constexpr float rounding = 2e-5f;

class DataParallel : public OnRanks {
 protected:
  struct Outcome {
    Floats weights;
    History history;
    Placement placement;
  };

  Outcome train(std::shared_ptr<Communicator> communicator) {
    Model model = sequential(data.features.cols(), parse_layers(layers, 3));
    options.device = device();
    options.communicator = std::move(communicator);
    Trainer trainer(model, loss, optimizer, options);
    History history = trainer.fit(data, fit);
    return {values_of(model), std::move(history), trainer.placement().value_or(Placement())};
  }

  Outcome expect_as_alone(float tolerance = rounding) {
    const Outcome alone = train(nullptr);
    Outcome shared = train(world());
    EXPECT_TRUE(same_on_all_ranks(shared.weights));
    EXPECT_THAT(shared.weights, Near(alone.weights, tolerance));
    EXPECT_EQ(shared.history.steps, alone.history.steps);
    EXPECT_EQ(shared.history.kept_epoch, alone.history.kept_epoch);
    for (const auto& [own, want] : std::views::zip(shared.history.epochs, alone.history.epochs)) {
      EXPECT_NEAR(own.train.loss, want.train.loss, tolerance);
      EXPECT_EQ(own.rate, want.rate);
      EXPECT_NEAR(own.validation.value_or(Metrics()).loss, want.validation.value_or(Metrics()).loss,
                  tolerance);
    }
    return shared;
  }

  Dataset data = largest_feature(75, 6, 3);
  std::string layers = "20,tanh,dropout:0.3,out";
  Loss loss = CrossEntropy{};
  Optimizer optimizer = SGD{.lr = 0.1, .momentum = 0.9};
  TrainerOptions options = {.path = Path::layered, .seed = 3};
  FitOptions fit = {.epochs = 2, .batch_size = 32};
};
LAMINA_TEST_ON(DataParallel, rank_devices());

TEST_P(DataParallel, HasTheSameMasksAndWeighsAShortLastBatch) {
  const Placement placement = expect_as_alone().placement;
  EXPECT_EQ(placement.device.index, on_gpus() ? world()->rank() : Device::any);
}

TEST_P(DataParallel, TakesABatchWithFewerRowsThanRanks) {
  data = largest_feature(65, 6, 3);
  expect_as_alone();
}

TEST_P(DataParallel, NormalisesOverTheWholeBatch) {
  layers = "batchnorm,19,batchnorm,tanh,dropout:0.2,19,layernorm,residual:2,batchnorm,out";
  expect_as_alone();
  options.frozen = {2};
  expect_as_alone();
}

TEST_P(DataParallel, NormalisesALastBatchOfTwoRows) {
  layers = "9,batchnorm:0.1,tanh,out";
  data = largest_feature(66, 6, 3);
  expect_as_alone();
}

TEST_P(DataParallel, WeighsRowsAndClassesOverTheWholeBatch) {
  loss = CrossEntropy{.class_weights = {1, 5, 0.5f}};
  options.path = Path::automatic;
  fit.shuffle = false;
  expect_as_alone();
  // Some ranks have only rows with no weight.
  data.weights = Matrix(data.features.rows(), 1);
  for (Index row = 0; row < data.features.rows(); ++row)
    data.weights(row, 0) = row % 32 < 8 ? static_cast<float>(1 + row % 3) : 0;
  expect_as_alone();
}

TEST_P(DataParallel, ClipsTheWholeGradient) {
  options.clip_norm = 0.05;
  loss = Huber{};
  data.targets = noise(data.features.rows(), 3, 9);
  optimizer = AdamW{.lr = 0.01};
  expect_as_alone();
}

TEST_P(DataParallel, StopsEarlyAndCutsTheRateByOneDecision) {
  // Its labels are unrelated to its features, so the validation loss soon rises.
  const Dataset validation = {noise(2, 6, 7), column_of({0, 1})};
  fit = {.epochs = 40,
         .batch_size = 40,
         .validation = validation,
         .patience = 3,
         .schedule = Plateau{.patience = 1}};
  EXPECT_LT(expect_as_alone().history.epochs.size(), 40);
}

TEST_P(DataParallel, TakesTheFusedPath) {
  data = largest_feature(193, 6, 3);
  fit.batch_size = 96;
  options.path = Path::fused;
  options.clip_norm = 0.5;
  if (!on_gpus()) {
    EXPECT_EQ(expect_as_alone().placement.path, Path::fused);
    return;
  }
  // Each precision's own rounding of a weight can flip.
  for (const auto& [precision, tolerance] :
       {std::pair(Precision::bf16, 1e-3f), {Precision::fp16, 2e-4f}}) {
    options.precision = precision;
    for (const Path path : {Path::fused, Path::layered}) {
      options.path = path;
      EXPECT_EQ(expect_as_alone(tolerance).placement.path, path);
    }
  }
}

TEST_P(DataParallel, TakesSingleStepsAndEvaluatesByItself) {
  const auto steps = [&](std::shared_ptr<Communicator> communicator) {
    Model model = sequential(6, parse_layers(layers, 3));
    Trainer trainer(model, loss, optimizer,
                    {.device = device(), .communicator = std::move(communicator)});
    for (const Index rows : {20, 7, 20}) {
      trainer.step(DataView(data).slice(rows, rows));
      // The larger set takes more room, so that only one rank must plan its steps again.
      static_cast<void>(trainer.evaluate(largest_feature(is_last_rank() ? 400 : 2, 6, 3)));
    }
    Floats values = values_of(trainer.gradients());
    values.append_range(values_of(model));
    values.push_back(static_cast<float>(trainer.take_metrics().loss));
    return values;
  };
  const Floats shared = steps(world());
  EXPECT_TRUE(same_on_all_ranks(shared));
  EXPECT_THAT(shared, Near(steps(nullptr), rounding));
}

}  // namespace
}  // namespace lamina::testing
