// Whatever goes wrong on one rank, all hear of it, and none is left waiting.

#include "ranks/world.h"
#include "support/expect_error.h"
#include "support/temporary_folder.h"
#include "sweep/sweep_samples.h"

namespace lamina::testing {
namespace {

class OneRank : public ::testing::Test {
 protected:
  void SetUp() override {
    if (world()->size() == 1) GTEST_SKIP() << "there is no other rank";
  }

  History train() {
    Trainer trainer(model, CrossEntropy{}, optimizer, options);
    return trainer.fit(data, fit);
  }

  /// Has the last rank make a change, and then puts all back as it was.
  template <class Change>
  void expect_refusal(const std::string& cause, Change change,
                      ErrorKind kind = ErrorKind::invalid_argument) {
    auto saved = std::tuple(data, model, optimizer, options, fit);
    if (is_last_rank()) change();
    const Floats before = values_of(model);
    EXPECT_THAT([&] { train(); }, FailsWith(kind, cause));
    EXPECT_EQ(values_of(model), before);
    std::tie(data, model, optimizer, options, fit) = std::move(saved);
  }

  Dataset data = largest_feature(60, 4, 3);
  Model model = sequential(4, {Linear{8}, Tanh{}, Linear{3}});
  SGD optimizer = {.lr = 0.1};
  TrainerOptions options = {.device = Device::cpu(), .communicator = world()};
  FitOptions fit = {.epochs = 4, .batch_size = 16};
};

TEST_F(OneRank, HasOtherDataOrOptions) {
  expect_refusal("differs from rank 0 in its training data", [&] { data.features(31, 2) += 1; });
  expect_refusal("learning rate (0.2 against 0.1)", [&] { optimizer.lr = 0.2; });
  expect_refusal("epochs (5 against 4)", [&] { fit.epochs = 5; });
  expect_refusal("batch size", [&] { fit.batch_size = 15; });
  expect_refusal("seed", [&] { options.seed = 1; });
  expect_refusal("network", [&] { model = sequential(4, {Linear{3}}); });
  expect_refusal("weights", [&] { model.set_tensor("2.bias", Floats{1, 2, 3}); });
  expect_refusal("device", [&] { options.device = Device::reference(); });
  EXPECT_EQ(train().epochs.size(), 4);
}

TEST_F(OneRank, FailsByItself) {
  expect_refusal("clip", [&] { options.clip_norm = -1; });
  expect_refusal("epochs must be", [&] { fit.epochs = 0; });
  expect_refusal("features", [&] { data.features = noise(60, 5); });
  const auto give_up = [](const auto&) { throw Error(ErrorKind::file, "the disk is full"); };
  expect_refusal("the disk is full", [&] { fit.on_epoch = give_up; }, ErrorKind::file);
  expect_refusal("the disk is full", [&] { fit.on_progress = give_up; }, ErrorKind::file);
}

TEST_F(OneRank, CannotWriteTheCheckpoint) {
  fit.checkpoints = {"/nowhere/checkpoint"};
  EXPECT_THAT([&] { train(); }, FailsWith(ErrorKind::file, "/nowhere/checkpoint"));
}

TEST_F(OneRank, AloneCanSeeTheCheckpoint) {
  const TemporaryFolder own;
  fit.checkpoints = {own / "checkpoint", true};
  train();
  EXPECT_EQ(std::filesystem::exists(own / "checkpoint"), world()->rank() == 0);
  EXPECT_THAT([&] { train(); },
              FailsWith(ErrorKind::invalid_argument, "epochs so far (0 against 4)"));
}

TEST_F(OneRank, ChangesTheModelBetweenEpochs) {
  expect_refusal("weights", [&] {
    fit.on_epoch = [&](const Epoch&) { model.set_tensor("2.bias", Floats{1, 2, 3}); };
  });
}

TEST_F(OneRank, AsksToStop) {
  fit.epochs = 1000;
  Index ended = 0;
  fit.on_epoch = [&](const Epoch& epoch) { ended = epoch.number; };
  fit.should_stop = [&] { return is_last_rank() && ended == 3; };
  const History history = train();
  EXPECT_TRUE(history.stopped);
  EXPECT_EQ(history.epochs.size(), 3);
  EXPECT_TRUE(same_on_all_ranks(values_of(model)));
}

TEST_F(OneRank, PassesOnlyItsOwnRowsToAStep) {
  Trainer trainer(model, CrossEntropy{}, optimizer, options);
  EXPECT_THAT([&] { trainer.step(DataView(data).slice(world()->rank() * Index{3}, 3)); },
              FailsWith(ErrorKind::invalid_argument, "first row"));
  EXPECT_THAT([&] { trainer.accumulate(data, 1); },
              FailsWith(ErrorKind::invalid_argument, "whole steps"));
}

TEST_F(OneRank, MakesAnotherCall) {
  Trainer trainer(model, CrossEntropy{}, optimizer, options);
  EXPECT_THAT(
      [&] { is_last_rank() ? trainer.step(data) : static_cast<void>(trainer.fit(data, fit)); },
      FailsWith(ErrorKind::invalid_argument, "other work"));
}

TEST_F(OneRank, StopsASweepThatWouldNotEnd) {
  bool has_begun = false;
  const Dataset rows = saddle(40);
  const SweepResult result = sweep(Samples(rows), {{"layers", "4,out"}},
                                   by_layers(MSE{}, {.epochs = 1'000'000'000, .batch_size = 1}),
                                   {.conditions = {Device::cpu()},
                                    .on_progress = [&](const SweepProgress&) { has_begun = true; },
                                    .should_stop = [&] { return has_begun && is_last_rank(); },
                                    .communicator = world()});
  EXPECT_TRUE(result.stopped);
  EXPECT_EQ(result.models, 0);
}

TEST_F(OneRank, SweepsOtherSamplesOrVariants) {
  const auto run = [&](unsigned data_seed, const char* layers) {
    const Dataset rows = saddle(40, data_seed);
    sweep(Samples(rows), {{"layers", layers}}, by_layers(), {.communicator = world()});
  };
  EXPECT_THAT([&] { run(is_last_rank() ? 2 : 1, "{4|8},out"); },
              FailsWith(ErrorKind::invalid_argument, "samples"));
  EXPECT_THAT([&] { run(1, is_last_rank() ? "{4|9},out" : "{4|8},out"); },
              FailsWith(ErrorKind::invalid_argument, "network"));
  EXPECT_THAT([&] { run(1, is_last_rank() ? "{4|eight},out" : "{4|8},out"); },
              FailsWith(ErrorKind::invalid_argument, "eight"));
}

}  // namespace
}  // namespace lamina::testing
