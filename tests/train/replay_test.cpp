// What must change from one replayed step to the next, and what must not.

#include <gmock/gmock.h>

#include <numeric>

#include "support/devices.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

double agreement(const Floats& a, const Floats& b) {
  const auto same =
      std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(), std::equal_to());
  return same / static_cast<double>(a.size());
}

class Replay : public OnDevice {
 protected:
  /// What dropout, after `blanks` layers that do nothing, makes of a matrix of ones.
  static Floats dropped_ones(Index side, float rate, std::uint64_t seed = 0,
                             std::size_t blanks = 0) {
    std::vector<Layer> layers(blanks, Flatten{});
    layers.emplace_back(Dropout{rate});
    Model model = constant(Floats(side, 1), layers);
    return values_of(
        Trainer(model, MSE{}, SGD{}, {.device = device(), .seed = seed}).forward(Matrix(side, 1)));
  }
};

TEST_P(Replay, DropoutZeroesItsShareAndScalesTheRest) {
  using ::testing::Each;
  EXPECT_THAT(dropped_ones(5, 0), Each(1));
  EXPECT_THAT(dropped_ones(5, 0.5f), Each(::testing::AnyOf(0, 2)));
  EXPECT_THAT(dropped_ones(5, 1), Each(0));
  EXPECT_NEAR(static_cast<double>(std::ranges::count(dropped_ones(1000, 0.2f), 0)) / 1e6, 0.2,
              0.005);
}

TEST_P(Replay, PredictionDropsNothing) {
  for (const float rate : {0.5f, 1.0f}) {
    const Predictor predictor(constant(Floats(5, 1), {Dropout{rate}}), {device()});
    EXPECT_THAT(values_of(predictor.outputs(Matrix(5, 1))), ::testing::Each(1));
  }
}

TEST_P(Replay, MasksDifferBetweenLayersAndSeeds) {
  const Floats mask = dropped_ones(256, 0.5f);
  EXPECT_NEAR(agreement(mask, dropped_ones(256, 0.5f, 1)), 0.5, 0.01);
  EXPECT_NEAR(agreement(mask, dropped_ones(256, 0.5f, std::uint64_t{1} << 32U)), 0.5, 0.01);
  EXPECT_NEAR(agreement(mask, dropped_ones(256, 0.5f, 0, 1)), 0.5, 0.01);
}

TEST_P(Replay, EachStepHasANewMaskThatItsBackwardPassShares) {
  constexpr Index cells = 65'536;
  Model model = constant(Floats(cells, 1), {Dropout{0.5f}});
  Trainer trainer(model, L1{}, SGD{0}, {device()});
  const Dataset batch = {Matrix(1, 1), filled(1, cells, -1)};
  std::vector<Floats> masks;
  for (int step = 0; step < 2; ++step) {
    masks.push_back(values_of(trainer.forward(batch.features)));
    trainer.step(batch);
    Floats passed = trainer.gradients().at(1).values;
    for (float& gradient : passed) gradient *= cells;
    EXPECT_EQ(agreement(passed, masks.back()), 1);
  }
  EXPECT_NEAR(agreement(masks[0], masks[1]), 0.5, 0.01);
  EXPECT_EQ(trainer.evaluate({batch.features, filled(1, cells, 1)}).loss, 0)
      << "scoring drops nothing";
}

TEST_P(Replay, AdamSeesTheStepCountAndTheRateMove) {
  Model model = one_weight(0);
  Trainer trainer(model, L1{}, Adam{}, {device()});
  Floats path;
  for (const double rate : {0.1, 0.1, 0.01}) {
    trainer.set_learning_rate(rate);
    trainer.step(Matrix{{1}}, Matrix{{-10}});
    path.push_back(values_of(model).at(0));
  }
  EXPECT_THAT(path, Near({-0.1f, -0.2f, -0.21f}, 1e-7f));
}

TEST_P(Replay, OneSeedGivesTheSameBitsAndAnotherDoesNot) {
  const Dataset data = largest_feature(2500, 30, 5);
  const auto train = [&](std::uint64_t seed) {
    Model model = sequential(30, {Linear{40}, BatchNorm{}, GELU{}, Dropout{0.3f}, Linear{5}});
    Trainer(model, CrossEntropy{}, Adam{}, {.device = device(), .seed = seed})
        .fit(data, {.epochs = 2, .batch_size = 1024});
    return values_of(model);
  };
  const Floats first = train(7);
  EXPECT_EQ(train(7), first);
  EXPECT_NE(train(8), first);
}

TEST_P(Replay, AFitInTwoCallsOrInStepsEqualsOne) {
  const Dataset data = largest_feature(203, 6, 3);
  const auto train = [&](Path path, const std::function<void(Trainer&)>& run) {
    Model model = sequential(6, {Linear{8}, Tanh{}, Dropout{0.2f}, Linear{3}});
    Trainer trainer(model, CrossEntropy{}, Adam{0.01}, {.device = device(), .path = path});
    run(trainer);
    return values_of(model);
  };
  EXPECT_EQ(train(Path::automatic, [&](Trainer& trainer) { trainer.fit(data, {3, 50}); }),
            train(Path::automatic, [&](Trainer& trainer) {
              trainer.fit(data, {1, 50});
              trainer.fit(data, {2, 50});
            }));
  // Enough batches that the GPU replays several at a time.
  EXPECT_EQ(train(Path::layered, [&](Trainer& trainer) { trainer.fit(data, {1, 3, false}); }),
            train(Path::layered, [&](Trainer& trainer) {
              for (Index row = 0; row < 203; row += 3)
                trainer.step(data.view().slice(row, std::min<Index>(3, 203 - row)));
            }));
}

LAMINA_TEST_ON(Replay, all_devices());

}  // namespace
}  // namespace lamina::testing
