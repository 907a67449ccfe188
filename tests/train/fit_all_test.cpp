#include <gmock/gmock.h>

#include <numeric>

#include "support/devices.h"
#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

std::vector<double> losses_of(const History& history) {
  std::vector<double> losses;
  for (const Epoch& epoch : history.epochs) {
    losses.insert(losses.end(), {epoch.train.loss, epoch.rate, epoch.train.r2.value_or(0)});
    if (epoch.validation) losses.push_back(epoch.validation->loss);
  }
  return losses;
}

class FitAll : public OnDevice {
 protected:
  FitAll() {
    std::ranges::iota(early, 0);
    std::ranges::iota(late, 30);
    std::ranges::reverse(early);
  }

  /// Neighbours differ in everything.
  [[nodiscard]] Candidate candidate(std::uint64_t i) const {
    const std::array<std::string, 5> layers = {"2", "4,tanh,2", "7,relu,dropout:0.2,3,gelu,2",
                                               "20,silu,2,sigmoid", "3,elu,3,sine,3,mish,2"};
    const std::array<Loss, 4> losses = {MSE{}, CrossEntropy{}, L1{}, Huber{0.5f}};
    const std::array<Optimizer, 3> optimizers = {
        SGD{.lr = 0.05, .momentum = 0.9}, AdamW{0.01 + 1e-5 * static_cast<double>(i)}, RMSprop{}};
    const bool classes = i % 4 == 1;
    // One column of targets serves as labels for two outputs, or as the value for one.
    std::vector<Layer> network = parse_layers(layers.at(i % 5));
    if (!classes) network.emplace_back(Linear{1});
    Candidate made = {sequential(3, network, {.seed = i}), losses.at(i % 4), optimizers.at(i % 3)};
    made.fit = {.epochs = static_cast<Index>(1 + i % 3), .batch_size = i % 7 == 0 ? 9 : 64};
    made.seed = i;
    made.clip_norm = i % 6 == 0 ? 0.1 : 0;
    if (i % 2 == 0) {
      made.train_rows = early;
      made.validation_rows = late;
      made.fit.patience = 1;
    }
    return made;
  }

  [[nodiscard]] std::vector<Candidate> candidates(std::uint64_t count) const {
    std::vector<Candidate> all;
    all.reserve(count);
    for (std::uint64_t i = 0; i < count; ++i) all.push_back(candidate(i));
    return all;
  }

  [[nodiscard]] Dataset rows_of(std::span<const Index> rows) const {
    Dataset part = {Matrix(std::ssize(rows), 3), Matrix(std::ssize(rows), 1)};
    for (Index i = 0; i < std::ssize(rows); ++i) {
      for (Index col = 0; col < 3; ++col) part.features(i, col) = data.features(rows[i], col);
      part.targets(i, 0) = data.targets(rows[i], 0);
    }
    return part;
  }

  /// What a trainer makes of a candidate.
  History train_alone(Candidate& alone, const Placement& placement) const {
    const Dataset train = alone.train_rows.empty() ? data : rows_of(alone.train_rows);
    const Dataset validation = rows_of(alone.validation_rows);
    if (!alone.validation_rows.empty()) alone.fit.validation = validation;
    return Trainer(alone.model, alone.loss, alone.optimizer,
                   {placement.device, Precision::fp32, placement.path, alone.seed, alone.clip_norm})
        .fit(train, alone.fit);
  }

  static Path small_path() {
    return device().kind == Device::Kind::reference ? Path::layered : Path::resident;
  }

  Dataset data = largest_feature(40, 3, 2);
  std::vector<Index> early = std::vector<Index>(30);
  std::vector<Index> late = std::vector<Index>(10);
};

TEST_P(FitAll, AModelGivesTheSameBitsAloneAsAmongAThousand) {
  std::vector<Candidate> all = candidates(1001);
  const std::vector<FitResult> results = fit_all(all, data, {device()});
  for (std::size_t i = 0; i < all.size(); i += 37) {
    ASSERT_EQ(results[i].placement.path, small_path());
    Candidate alone = candidate(i);
    const History history = train_alone(alone, results[i].placement);
    EXPECT_EQ(values_of(all[i].model), values_of(alone.model)) << i;
    EXPECT_EQ(losses_of(results[i].history), losses_of(history)) << i;
    EXPECT_EQ(results[i].history.kept_epoch, history.kept_epoch);
    EXPECT_EQ(name(*all[i].model.loss()), name(alone.loss));
  }
}

TEST_P(FitAll, ModelsThatNeedTheLayeredPathTrainBesideTheRest) {
  const auto mixed = [&](std::size_t i) {
    Candidate made = candidate(i);
    if (i % 4 != 1 && i % 3 != 0) made.model = sequential(3, parse_layers("5,layernorm,relu,1"));
    return made;
  };
  std::vector<Candidate> all = candidates(12);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = mixed(i);
  std::vector<Index> heard;
  const std::vector<FitResult> results = fit_all(
      all, data, {.device = device(), .on_progress = [&](Index done) { heard.push_back(done); }});
  EXPECT_TRUE(std::ranges::is_sorted(heard));
  EXPECT_EQ(heard.back(), 12);
  EXPECT_EQ(results[2].placement.path, Path::layered);
  EXPECT_EQ(results[3].placement.path, small_path());
  for (std::size_t i = 0; i < all.size(); ++i) {
    Candidate alone = mixed(i);
    EXPECT_EQ(losses_of(results[i].history), losses_of(train_alone(alone, results[i].placement)));
    EXPECT_EQ(values_of(all[i].model), values_of(alone.model)) << i;
  }
}

TEST_P(FitAll, AModelThatDivergesFailsAndHarmsNoOther) {
  for (const Path path : {Path::automatic, Path::layered}) {
    std::vector<Candidate> calm = candidates(6);
    fit_all(calm, data, {device(), Precision::fp32, path});

    std::vector<Candidate> all = candidates(6);
    all[0].clip_norm = 0;
    all[0].optimizer = SGD{1e30};
    all[4].model = sequential(3, {Linear{4}, Linear{1}});
    all[4].optimizer = Adam{1e4};  // It stays finite.
    all[4].fit = {.epochs = 3};
    const Floats before[] = {values_of(all[0].model), values_of(all[4].model)};
    const std::vector<FitResult> results = fit_all(all, data, {device(), Precision::fp32, path});
    for (std::size_t i = 0; i < all.size(); ++i) {
      const bool fails = i % 4 == 0;
      ASSERT_EQ(results[i].failure.has_value(), fails) << i;
      EXPECT_EQ(values_of(all[i].model), fails ? before[i / 4] : values_of(calm[i].model));
      EXPECT_EQ(all[i].model.loss().has_value(), !fails);
      EXPECT_TRUE(!fails || results[i].failure->kind() == ErrorKind::diverged);
    }
  }
}

TEST_P(FitAll, ThatIsCalledOffLeavesUnfinishedModelsAsTheyWere) {
  for (const Path path : {Path::automatic, Path::layered}) {
    std::vector<Candidate> all = {candidate(3), candidate(15)};
    for (Candidate& each : all) each.fit.epochs = 1'000'000'000;
    const auto interrupt = [](Index) { throw std::logic_error("enough"); };
    EXPECT_THROW(fit_all(all, data, {device(), Precision::fp32, path, interrupt}),
                 std::logic_error);
    EXPECT_EQ(values_of(all[0].model), values_of(candidate(3).model));
    EXPECT_EQ(values_of(all[1].model), values_of(candidate(15).model));
    EXPECT_FALSE(all[1].model.loss().has_value());
  }
}

TEST_P(FitAll, ThatIsAskedToStopSaysWhichModelsItLeft) {
  for (const Path path : {Path::automatic, Path::layered}) {
    std::vector<Candidate> all = {candidate(3), candidate(15)};
    all[1].fit.epochs = 1'000'000'000;
    Index done = 0;
    const std::vector<FitResult> results =
        fit_all(all, data,
                {device(), Precision::fp32, path, [&](Index count) { done = count; },
                 [&] { return done > 0; }});
    EXPECT_FALSE(results[0].history.stopped);
    EXPECT_NE(values_of(all[0].model), values_of(candidate(3).model));
    EXPECT_TRUE(results[1].history.stopped);
    EXPECT_EQ(values_of(all[1].model), values_of(candidate(15).model));
  }
}

TEST_P(FitAll, TrainsACandidateOnDataOfItsOwn) {
  const Dataset own = rows_of(late);
  std::vector<Candidate> all = {candidate(3), candidate(3)};
  all[0].data = own;
  all[1].train_rows = late;
  fit_all(all, data, {device()});
  EXPECT_EQ(values_of(all[0].model), values_of(all[1].model));
}

TEST_P(FitAll, RefusesABadCandidateBeforeAnyTrains) {
  const auto expect_refused = [&](const std::string& cause, const auto& spoil) {
    std::vector<Candidate> all = candidates(3);
    spoil(all[2]);
    EXPECT_THAT([&] { fit_all(all, data, {device()}); },
                FailsWith(ErrorKind::invalid_argument, "candidate 2: ", cause));
    EXPECT_EQ(values_of(all[0].model), values_of(candidate(0).model));
  };
  const std::vector<Index> beyond = {3, 40};
  expect_refused("row 40", [&](Candidate& bad) { bad.train_rows = beyond; });
  expect_refused("row 40", [&](Candidate& bad) { bad.validation_rows = beyond; });
  expect_refused("both validation", [&](Candidate& bad) { bad.fit.validation = data; });
  expect_refused("callback", [](Candidate& bad) { bad.fit.on_epoch = [](const Epoch&) {}; });
  expect_refused("learning rate", [](Candidate& bad) { bad.optimizer = SGD{-1}; });
  expect_refused("takes 5 features",
                 [](Candidate& bad) { bad.model = sequential(5, {Linear{1}}); });

  EXPECT_THAT(fit_all({}, data, {device()}), ::testing::IsEmpty());
  data.features(7, 1) = NAN;
  std::vector<Candidate> one = candidates(1);
  EXPECT_THAT([&] { fit_all(one, data, {device()}); },
              FailsWith(ErrorKind::invalid_argument, "row 7"));
}

TEST(Folds, ShareNothingThoughEachModelCouldMemoriseEveryRow) {
  constexpr Index rows = 200;
  const Dataset coins = {noise(rows, 20), largest_feature(rows, 2, 2, 7).targets};
  std::array<std::vector<Index>, 5> train;
  std::array<std::vector<Index>, 5> validation;
  std::vector<Candidate> folds;
  for (Index fold = 0; fold < 5; ++fold) {
    for (Index row = 0; row < rows; ++row)
      (row % 5 == fold ? validation : train).at(fold).push_back(row);
    folds.push_back({.model = sequential(20, parse_layers("64,relu,2")),
                     .loss = CrossEntropy{},
                     .optimizer = Adam{0.02},
                     .fit = {.epochs = 150},
                     .train_rows = train.at(fold),
                     .validation_rows = validation.at(fold)});
  }
  for (const FitResult& fold : fit_all(folds, coins, {test_cpu()})) {
    EXPECT_EQ(fold.history.epochs.back().train.accuracy, 1);
    EXPECT_NEAR(*fold.history.epochs.back().validation->accuracy, 0.5, 0.25);
  }
}

LAMINA_TEST_ON(FitAll, all_devices());

}  // namespace
}  // namespace lamina::testing
