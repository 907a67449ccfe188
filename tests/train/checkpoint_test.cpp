#include <gmock/gmock.h>

#include <ranges>
#include <thread>

#include "support/devices.h"
#include "support/expect_error.h"
#include "support/samples.h"
#include "support/temporary_folder.h"

namespace lamina::testing {
namespace {

struct Outcome {
  Floats weights;
  std::vector<double> figures;
  History history;
  double validation_loss = 0;  ///< Of the model that it ends with.
};

/// A fit that starts from nothing each time, as a new process would.
struct Script {
  TrainerOptions trainer;
  std::string layers = "8,batchnorm,tanh,dropout:0.25,3";
  Optimizer optimizer = Adam{0.1};
  Dataset data = largest_feature(50, 4, 3);
  Dataset validation = largest_feature(20, 4, 3, 2);
  FitOptions fit = {.batch_size = 16,
                    .patience = 20,
                    .schedule = Plateau{.patience = 1, .factor = 0.8, .threshold = 0.2},
                    .warmup_steps = 18};

  Outcome run(Index epochs, const std::optional<Checkpoints>& checkpoints = {}) {
    Model model = sequential(4, parse_layers(layers));
    fit.epochs = epochs;
    fit.validation = validation;
    fit.checkpoints = checkpoints;
    Outcome outcome;
    outcome.history = Trainer(model, CrossEntropy{}, optimizer, trainer).fit(data, fit);
    outcome.weights = values_of(model);
    outcome.validation_loss = Predictor(model, {Device::cpu()}).evaluate(validation).loss;
    for (const Epoch& epoch : outcome.history.epochs) {
      outcome.figures.insert(outcome.figures.end(),
                             {epoch.rate, epoch.train.loss, epoch.validation->loss,
                              *epoch.validation->accuracy, static_cast<double>(epoch.number)});
    }
    return outcome;
  }
};

void expect_same(const Outcome& got, const Outcome& want) {
  EXPECT_EQ(got.weights, want.weights);
  EXPECT_EQ(got.figures, want.figures);
  EXPECT_EQ(got.history.kept_epoch, want.history.kept_epoch);
  EXPECT_EQ(got.history.steps, want.history.steps);
}

class Checkpoint : public OnDevice {
 protected:
  TemporaryFolder folder;
  Checkpoints file = {folder / "checkpoint", true};
  Script script = {{device()}};
};

TEST_P(Checkpoint, FourEpochsAndSixMoreAreTen) {
  const auto compare = [&] {
    std::filesystem::remove(file.path);
    const Outcome whole = script.run(10);
    EXPECT_EQ(script.run(4, file).history.resumed_epochs, 0);
    const Outcome resumed = script.run(10, file);
    EXPECT_EQ(resumed.history.resumed_epochs, 4);
    expect_same(resumed, whole);
    expect_same(script.run(10, file), whole);  // With nothing left to do.
  };
  for (const Precision precision : precisions_of(device())) {
    script.trainer.precision = precision;
    compare();
  }
  script.layers = "8,tanh,dropout:0.25,3";
  script.trainer = {.device = device(), .path = Path::resident, .frozen = {0}};
  compare();
  script.optimizer = SGD{.lr = 30, .momentum = 0.9};  // So that the best epoch comes early.
  compare();
}

TEST_P(Checkpoint, AFitThatWasStoppedKeepsItsBestAndCarriesOn) {
  script.fit.schedule = Cosine{};
  for (const char* layers : {"8,batchnorm,3", "8,relu,3"}) {
    script.layers = layers;
    const Outcome whole = script.run(9);

    Index epochs = 0;
    script.fit.on_epoch = [&](const Epoch& epoch) { epochs = epoch.number; };
    script.fit.should_stop = [&] { return epochs == 3; };
    std::filesystem::remove(file.path);
    const Outcome stopped = script.run(9, Checkpoints{file.path});
    EXPECT_TRUE(stopped.history.stopped);
    ASSERT_EQ(stopped.history.epochs.size(), 3);
    Model kept = sequential(4, parse_layers(layers));
    auto value = stopped.weights.begin();
    for (const Tensor& tensor : kept.tensors()) {
      kept.set_tensor(tensor.name, {value, tensor.values.size()});
      value += std::ssize(tensor.values);
    }
    EXPECT_NEAR(Predictor(kept, {.loss = CrossEntropy{}}).evaluate(script.validation).loss,
                stopped.history.epochs[stopped.history.kept_epoch - 1].validation->loss, 1e-5);

    script.fit.on_epoch = nullptr;
    script.fit.should_stop = nullptr;
    expect_same(script.run(9, file), whole);
  }
}

TEST_P(Checkpoint, IsWrittenAsTheFitGoes) {
  script.layers = "8,relu,3";
  const Outcome whole = script.run(8);
  file.seconds = 0;
  script.fit.on_progress = [](const Progress& at) {
    if (at.epoch == 6) throw std::logic_error("a crash");
  };
  EXPECT_THROW(script.run(8, file), std::logic_error);
  script.fit.on_progress = nullptr;
  const Outcome resumed = script.run(8, file);
  EXPECT_EQ(resumed.history.resumed_epochs, 5);
  expect_same(resumed, whole);
}

LAMINA_TEST_ON(Checkpoint, fast_devices());

TEST(CheckpointFile, OfAnotherRunIsRefused) {
  const TemporaryFolder folder;
  const Checkpoints file = {folder / "checkpoint", true};
  Script().run(3, file);
  const auto expect_refused = [&](const std::string& cause, const auto& change, Index epochs = 5) {
    Script other;
    change(other);
    EXPECT_THAT([&] { other.run(epochs, file); }, FailsWith(ErrorKind::invalid_argument, cause));
  };
  expect_refused("network", [](Script& other) { other.layers = "9,3"; });
  expect_refused("learning rate: 0.2, where the checkpoint has 0.1",
                 [](Script& other) { other.optimizer = Adam{0.2}; });
  expect_refused("training data", [](Script& other) { other.data.features(7, 1) += 1; });
  expect_refused("batch size", [](Script& other) { other.fit.batch_size = 10; });
  expect_refused("3 epochs already", [](Script&) {}, 2);
  expect_refused("the reference",
                 [](Script& other) { other.trainer.device = Device::reference(); });
}

TEST(CheckpointFile, ThatIsDamagedOrUnwritableIsAnError) {
  const TemporaryFolder folder;
  const Checkpoints file = {folder / "checkpoint", true};
  Script().run(3, file);
  std::filesystem::resize_file(file.path, std::filesystem::file_size(file.path) - 1);
  EXPECT_THAT([&] { Script().run(5, file); }, FailsWith(ErrorKind::file, "cut short"));
  one_weight(1).save(file.path);
  EXPECT_THAT([&] { Script().run(5, file); }, FailsWith(ErrorKind::file, "not a checkpoint"));
  EXPECT_THAT([&] { Script().run(5, Checkpoints{file.path}); },
              FailsWith(ErrorKind::file, "is there already"));
  EXPECT_EQ(values_of(Model::load(file.path)), values_of(one_weight(1)));
  EXPECT_THAT([&] { Script().run(1, Checkpoints{"/dev/full"}); },
              FailsWith(ErrorKind::file, "/dev/full"));
}

// The file was written by Script().run(4, ...), and must never be written again.
TEST(CheckpointFile, OfVersion1CarriesOn) {
  const TemporaryFolder folder;
  std::filesystem::copy("tests/train/checkpoint_1.safetensors", folder / "checkpoint");
  const Outcome reopened = Script().run(4, Checkpoints{folder / "checkpoint", true});
  EXPECT_NEAR(reopened.validation_loss,
              reopened.history.epochs.at(reopened.history.kept_epoch - 1).validation->loss, 1e-5);
  const Outcome resumed = Script().run(10, Checkpoints{folder / "checkpoint", true});
  const Outcome whole = Script().run(10);
  EXPECT_EQ(resumed.history.resumed_epochs, 4);
  ASSERT_EQ(resumed.history.epochs.size(), whole.history.epochs.size());
  for (const auto& [got, want] : std::views::zip(resumed.history.epochs, whole.history.epochs)) {
    EXPECT_EQ(got.number, want.number);
    EXPECT_NEAR(got.rate, want.rate, 1e-9);
    EXPECT_NEAR(got.train.loss, want.train.loss, 1e-4);
  }
  // A bias before a BatchNorm has only rounding errors for a gradient, which Adam takes for real.
  // Validation sees that bias, so its figures are held to the file's own.
  EXPECT_NEAR(resumed.history.epochs[3].validation->loss, 0.62291, 1e-5);
  EXPECT_NEAR(*resumed.history.epochs[3].validation->accuracy, 0.6, 1e-9);
}

TEST(CheckpointFile, DoesNotGetTheEndOfAFitThatBlewUp) {
  const TemporaryFolder folder;
  const Dataset data = {noise(20, 3), noise(20, 1)};
  const auto fit = [&](Index epochs, bool resume) {
    Model model = sequential(3, {Linear{4}, Linear{1}});
    return Trainer(model, MSE{}, Adam{1e4})
        .fit(data, {.epochs = epochs, .checkpoints = {{folder / "checkpoint", resume, 3600}}});
  };
  EXPECT_THAT([&] { fit(3, false); }, FailsWith(ErrorKind::diverged, "millionfold"));
  EXPECT_EQ(fit(1, true).resumed_epochs, 1);
}

TEST(Stopping, IsNotAskedOfACallbackThatUsesTheTrainer) {
  const Dataset data = {noise(20, 1), noise(20, 1, 2)};
  Model model = one_weight(0);
  Trainer trainer(model, MSE{}, SGD{}, {.path = Path::layered});
  const auto is_good = [&] { return trainer.evaluate(data).loss < 0.1; };
  EXPECT_THAT([&] { trainer.fit(data, {.epochs = 2, .batch_size = 3, .should_stop = is_good}); },
              FailsWith(ErrorKind::invalid_argument, "should_stop"));
}

TEST(Stopping, WaitsForAnEpochsEndRatherThanLoseThoseBefore) {
  const TemporaryFolder folder;
  const Dataset data = {noise(1500, 8), noise(1500, 1, 2)};
  FitOptions options = {
      .epochs = 4, .batch_size = 1, .checkpoints = {{folder / "file", true, 3600}}};
  const auto fit = [&] {
    // Wide enough for several ticks in an epoch.
    Model model = sequential(8, parse_layers("300,tanh,300,tanh,1"));
    return Trainer(model, MSE{}, Adam{}, {Device::cpu(1)}).fit(data, options);
  };
  int ticks = 0;
  options.should_stop = [&] { return ticks > 0; };
  options.on_progress = [&](const Progress& at) {
    if (at.epoch == 3 && at.batch > 0 && ++ticks == 2) {
      EXPECT_LT(at.batch, at.batches);
      std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    }
  };
  EXPECT_TRUE(fit().stopped);
  options = {.epochs = 3, .batch_size = 1, .checkpoints = options.checkpoints};
  EXPECT_EQ(fit().resumed_epochs, 3);
}

TEST(Stopping, CutsALongEpochShort) {
  const Dataset data = {noise(400'000, 8), noise(400'000, 1, 2)};
  for (const Path path : {Path::layered, Path::resident}) {
    Model model = sequential(8, parse_layers("100,tanh,100,tanh,1"));
    const Floats before = values_of(model);
    Trainer trainer(model, MSE{}, SGD{}, {.device = Device::cpu(1), .path = path});
    const auto dawdle = [](const Progress& at) {
      if (at.batch > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    };
    const History history = trainer.fit(
        data, {.batch_size = 1, .on_progress = dawdle, .should_stop = [] { return true; }});
    EXPECT_TRUE(history.stopped);
    EXPECT_THAT(history.epochs, ::testing::IsEmpty());
    EXPECT_THAT(history.steps, ::testing::AllOf(::testing::Gt(0), ::testing::Lt(400'000)));
    EXPECT_NE(values_of(model), before);
    const DataView row = data.view().slice(0, 1);
    const double loss = trainer.evaluate(row).loss;
    trainer.step(row);
    EXPECT_NEAR(trainer.take_metrics().loss, loss, 1e-6) << "the cut epoch's totals must be gone";
  }
}

}  // namespace
}  // namespace lamina::testing
