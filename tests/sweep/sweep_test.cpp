#include <gmock/gmock.h>

#include <set>

#include "support/devices.h"
#include "support/expect_error.h"
#include "support/tables.h"
#include "sweep/sweep_samples.h"

namespace lamina::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr SampleOptions as_read = {.scale_features = false, .scale_targets = false};

const Grid& three_networks() {
  static const Grid grid = {{"layers", "{out|16,tanh,out|2,tanh,out}"}};
  return grid;
}

TEST(Sweep, RanksByTheMeanOverFoldsAndRepeats) {
  const SweepResult result = sweep(saddle(120), three_networks(), by_layers(), {.repeats = 2});
  EXPECT_THAT(values_of(result.ranking, "layers"), ElementsAre("16,tanh,out", "2,tanh,out", "out"));
  EXPECT_EQ(result.models, 30);
  EXPECT_EQ(result.criterion, Criterion::loss);
  EXPECT_EQ(result.placement.path, Path::resident);

  const Evaluation& best = result.ranking.front();
  EXPECT_EQ(best.position, 1);
  EXPECT_EQ(best.parameters, 81);
  EXPECT_EQ(best.rows, 96);
  const std::vector<double> losses = validation_losses({&best, 1});
  ASSERT_EQ(std::set(std::from_range, losses).size(), 10);
  const double mean = std::ranges::fold_left(losses, 0.0, std::plus()) / 10;
  double squares = 0;
  for (const double loss : losses) squares += (loss - mean) * (loss - mean);
  EXPECT_DOUBLE_EQ(best.validation.score.mean, mean);
  EXPECT_DOUBLE_EQ(best.validation.mean.loss, mean);
  EXPECT_DOUBLE_EQ(best.validation.score.deviation, std::sqrt(squares / 9));
}

TEST(Sweep, ScoresWhatATrainerWouldMakeOfEachFit) {
  const Dataset train = saddle(50);
  const Dataset other = saddle(20, 2);
  std::uint64_t seed = 0;
  const Design design = by_layers(MSE{}, {.epochs = 5, .batch_size = 16});
  const auto noting_the_seed = [&](const FitContext& fit) {
    seed = fit.seed;
    return design(fit);
  };
  const SweepResult result = sweep(train, {{"layers", "8,relu,dropout:0.2,out"}}, noting_the_seed,
                                   {.validation = other, .refit = false});

  Model model = sequential(3, parse_layers("8,relu,dropout:0.2,1"), {.seed = seed});
  model.set_scaling(standard_scaling(train.features), standard_scaling(train.targets));
  Trainer trainer(model, MSE{}, Adam{0.05}, {.path = Path::resident, .seed = seed});
  trainer.fit(train, {.epochs = 5, .batch_size = 16});
  EXPECT_EQ(result.ranking[0].validation.mean.loss, Predictor(model).evaluate(other).loss);
  EXPECT_EQ(result.ranking[0].train.mean.loss, Predictor(model).evaluate(train).loss);
  EXPECT_FALSE(result.winner);
}

TEST(Sweep, ScoresEachRowOnceAndGivesEachFoldItsShareOfAClass) {
  // A fold's total error spells out its rows in binary.
  Dataset powers = {noise(14, 1), Matrix(14, 1)};
  for (Index row = 0; row < 14; ++row) powers.targets(row, 0) = static_cast<float>(1 << row);
  std::vector<long> folds;
  for (const double loss : validation_losses(
           sweep({powers, as_read}, {}, fixed_answer(L1{}, {0}), {.folds = 7}).ranking))
    folds.push_back(std::lround(2 * loss));
  EXPECT_EQ(std::ranges::fold_left(folds, 0L, std::plus()), (1 << 14) - 1);
  for (const long rows : folds) EXPECT_EQ(std::popcount(static_cast<unsigned long>(rows)), 2);

  Dataset sorted = {noise(50, 1), Matrix(50, 1)};
  for (Index row = 10; row < 50; ++row) sorted.targets(row, 0) = 1;
  const SweepResult result =
      sweep({sorted, {.classes = 2}}, {}, fixed_answer(CrossEntropy{}, {1, 0}));
  for (const FoldScores& fit : result.ranking[0].fits) EXPECT_EQ(fit.validation.accuracy, 0.2);
}

TEST(Sweep, TakesProbabilitiesAsTargets) {
  Dataset data = saddle(60);
  for (float& target : data.targets.values()) target = 1 / (1 + std::exp(50 - target));
  const SweepResult result = sweep(data, three_networks(), by_layers(parse_loss("bce")), {});
  EXPECT_EQ(result.ranking.front().rows, 48);
  EXPECT_EQ(values_of(result.ranking, "layers").front(), "16,tanh,out");
}

TEST(Sweep, LetsNoScoredRowShapeItsFoldsScalingOrStopping) {
  const auto training_of = [](const Samples& samples) {
    const SweepResult result = sweep(samples, {{"layers", "8,tanh,out"}, {"lr", "0.3"}},
                                     by_layers(MSE{}, {.epochs = 60, .patience = 5}));
    return result.ranking[0].fits | std::views::transform([](const FoldScores& fit) {
             return std::tuple(fit.train.loss, fit.kept_epoch, fit.epochs);
           }) |
           std::ranges::to<std::vector>();
  };
  const Dataset data = saddle(60);
  for (const Index row : {0, 17, 59}) {
    Dataset changed = data;
    changed.features(row, 0) = 1000;
    changed.targets(row, 0) = -1000;
    for (const bool as_table : {false, true}) {
      const auto samples = [&](const Dataset& rows) {
        return as_table ? Samples(labelled(csv_of(rows))) : Samples(rows);
      };
      const auto same = std::views::zip_transform(std::equal_to(), training_of(samples(data)),
                                                  training_of(samples(changed)));
      EXPECT_GE(std::ranges::count(same, true), 1) << row;
      EXPECT_LE(std::ranges::count(same, true), 2) << row;
    }
  }
}

TEST(Sweep, EncodesEachFoldByItsOwnCategories) {
  std::set<Index> widths;
  const Design design = [&](const FitContext& fit) {
    widths.insert(fit.inputs);
    return default_candidate(fit, "4,relu,out");
  };
  const std::string rows =
      repeated("red,1,p\ngreen,,q\nblue,2,p\ngreen,4,q\n", 8) + "pink,3,q\nred,5,\n";
  const SweepResult result = sweep(labelled("colour,size,y\n" + rows), {}, design);
  EXPECT_THAT(widths, ElementsAre(4, 5));
  EXPECT_EQ(result.ranking[0].fits.size(), 5);
  ASSERT_TRUE(result.winner);
  EXPECT_EQ(result.winner->model.schema()->features[0].categories.size(), 4);
  const Dataset stopping = result.winner->stopping.value_or(Dataset());
  EXPECT_EQ(result.winner->train.features.rows() + stopping.features.rows(), 33);
}

TEST(Sweep, GivesEveryFoldAllTheClassesThoughOneHasASingleRow) {
  const std::string rows = repeated("1,a\n", 10) + repeated("2,b\n", 10) + "3,c\n";
  const Design design = [](const FitContext& fit) {
    EXPECT_EQ(fit.outputs, 3);
    return default_candidate(fit);
  };
  const SweepResult result = sweep(labelled("x,y\n" + rows), {}, design);
  std::multiset<double> accuracies;
  for (const FoldScores& fit : result.ranking[0].fits) {
    EXPECT_TRUE(std::isfinite(fit.validation.loss));
    accuracies.insert(*fit.validation.accuracy);
  }
  EXPECT_THAT(accuracies, ElementsAre(0.8, 1, 1, 1, 1));
}

TEST(Sweep, CarriesNothingOverFromFoldToFold) {
  const Dataset coins = {noise(200, 20), largest_feature(200, 2, 2, 7).targets};
  const SweepResult result =
      sweep({coins, {.classes = 2}}, {{"layers", "64,relu,out"}, {"lr", "0.02"}},
            by_layers(CrossEntropy{}, {.epochs = 150}), {.refit = false});
  EXPECT_EQ(result.ranking[0].train.mean.accuracy, 1);
  EXPECT_NEAR(*result.ranking[0].validation.mean.accuracy, 0.5, 0.12);
  EXPECT_NEAR(*result.ranking[0].fits.back().validation.accuracy, 0.5, 0.25);
}

TEST(Sweep, PutsWhatFailedLast) {
  const Design design = [](const FitContext& fit) {
    const auto answer = static_cast<float>(fit.variant.number("answer"));
    return fixed_answer(L1{}, {answer})(fit);
  };
  const Samples zeros(Dataset{noise(10, 1), Matrix(10, 1)}, as_read);
  const SweepResult result = sweep(zeros, {{"answer", "{0.3|nan|0.1}"}}, design);
  EXPECT_THAT(values_of(result.ranking, "answer"), ElementsAre("0.1", "0.3", "nan"));
  EXPECT_NEAR(result.ranking[1].validation.score.mean, 0.3, 1e-7);
  ASSERT_TRUE(result.ranking[2].failure);
  EXPECT_EQ(result.ranking[2].failure->kind(), ErrorKind::diverged);
  EXPECT_TRUE(std::isnan(result.ranking[2].validation.score.mean));
  EXPECT_FALSE(sweep(zeros, {{"answer", "nan"}}, design).winner);
}

TEST(Sweep, PassesOverAWinnerThatDivergesOnAllTheRows) {
  const Design design = [](const FitContext& fit) {
    Candidate candidate = by_layers()(fit);
    if (fit.rows == 120 && fit.variant["layers"] == "16,tanh,out") candidate.optimizer = SGD{1e9};
    return candidate;
  };
  const SweepResult result = sweep(saddle(120), three_networks(), design);
  EXPECT_THAT(values_of(result.ranking, "layers"), ElementsAre("2,tanh,out", "out", "16,tanh,out"));
  EXPECT_THAT(result.ranking[2].failure->what(), HasSubstr("on all the rows"));
  EXPECT_EQ(to_string(result.winner->model.layers()), "2,tanh,1");
}

TEST(Sweep, TrainsAWinnerAgainThatStoppedFarSoonerThanItsFolds) {
  Index final_rows = 0;
  const Design design = [&](const FitContext& fit) {
    Candidate candidate = by_layers(MSE{}, {.epochs = 40, .patience = 40})(fit);
    // With a tenth of the rows set aside, it learns nothing, and keeps its first epoch.
    if (fit.rows == 108) candidate.optimizer = SGD{0};
    final_rows = fit.final_rows;
    return candidate;
  };
  const Dataset test = saddle(60, 2);
  const SweepResult result =
      sweep(saddle(120), {{"layers", "16,tanh,out"}}, design, {.test = test});
  Index kept = 0;
  for (const FoldScores& fit : result.ranking[0].fits) kept += fit.kept_epoch;
  const Winner& winner = *result.winner;
  EXPECT_EQ(winner.history.kept_epoch, kept / 5);
  EXPECT_EQ(winner.train.features.rows(), 120);
  EXPECT_EQ(final_rows, 108);  // By which a design may have chosen its layers.
  EXPECT_LT(winner.test->loss, 2 * result.ranking[0].validation.mean.loss);
}

TEST(Sweep, ComparesDifferentLossesByOneMeasure) {
  const Design by_delta = [](const FitContext& fit) {
    // The worse answer has the smaller loss of its own.
    const auto delta = static_cast<float>(fit.variant.number("delta"));
    return fixed_answer(Huber{delta}, {delta < 1 ? 2.0f : 1.0f})(fit);
  };
  const Samples zeros(Dataset{noise(10, 1), Matrix(10, 1)}, as_read);
  const SweepResult values = sweep(zeros, {{"delta", "{0.01|1}"}}, by_delta);
  EXPECT_EQ(values.criterion, Criterion::mse);
  EXPECT_THAT(values_of(values.ranking, "delta"), ElementsAre("1", "0.01"));
  EXPECT_EQ(values.ranking[1].validation.score.mean, 4);
  EXPECT_THAT(
      [&] { sweep(zeros, {{"delta", "{0.01|1}"}}, by_delta, {.criterion = Criterion::loss}); },
      FailsWith(ErrorKind::invalid_argument, "different losses"));

  const Design smoothed = [](const FitContext& fit) {
    const auto smoothing = static_cast<float>(fit.variant.number("smoothing"));
    return fixed_answer(CrossEntropy{.label_smoothing = smoothing}, {2, 0})(fit);
  };
  const SweepResult classes = sweep({Dataset{noise(10, 1), Matrix(10, 1)}, {.classes = 2}},
                                    {{"smoothing", "{0.5|0}"}}, smoothed);
  EXPECT_EQ(classes.criterion, Criterion::log_loss);
  for (const Evaluation& each : classes.ranking)
    EXPECT_NEAR(each.validation.score.mean, std::log1p(std::exp(-2)), 1e-6);
}

TEST(Sweep, CanRankByAccuracy) {
  const SweepResult result =
      sweep({largest_feature(90, 3, 3), {.classes = 3}}, {{"layers", "out"}, {"lr", "{0|0.1}"}},
            by_layers(CrossEntropy{}), {.criterion = Criterion::accuracy});
  EXPECT_THAT(values_of(result.ranking, "lr"), ElementsAre("0.1", "0"));
  EXPECT_EQ(result.ranking[0].validation.score.mean, result.ranking[0].validation.mean.accuracy);
}

TEST(Sweep, ScoresTheTestRowsOnlyWithTheWinner) {
  const Dataset data = saddle(120);
  const Dataset test = saddle(30, 2);
  const SweepResult tested = sweep(data, three_networks(), by_layers(), {.test = test});
  const SweepResult untested = sweep(data, three_networks(), by_layers());
  EXPECT_EQ(validation_losses(tested.ranking), validation_losses(untested.ranking));
  EXPECT_EQ(values_of(tested.winner->model), values_of(untested.winner->model));
  EXPECT_EQ(tested.winner->test->loss, Predictor(tested.winner->model).evaluate(test).loss);
  EXPECT_EQ(tested.winner->model.feature_scaling(), standard_scaling(data.features));
}

TEST(Sweep, CountsRowsByTheirWeights) {
  Dataset data = {noise(20, 1), filled(20, 1, 1), filled(20, 1, 1)};
  data.targets(7, 0) = 1000;
  data.weights(7, 0) = 0;
  const Labelled table = {Table(data.features), {}, Table(data.targets)};
  const Schema schema = infer_schema(table, {.task = SchemaOptions::Task::regression});
  for (const Samples& samples :
       {Samples(data, as_read), Samples(table, schema, as_read, data.weights)})
    EXPECT_THAT(validation_losses(sweep(samples, {}, fixed_answer(L1{}, {0})).ranking), Each(1));
}

TEST(Sweep, GivesTheSameResultsInWavesAndOnAnyThreads) {
  const Samples samples = labelled(csv_of(saddle(200)));
  const Grid grid = {{"layers", "8,{relu,dropout:0.1|layernorm},out"}, {"lr", "{0.1|0.01}"}};
  const Design design = by_layers(MSE{}, {.epochs = 4, .batch_size = 32, .patience = 2});
  const SweepResult whole =
      sweep(samples, grid, design, {.repeats = 2, .conditions = {test_cpu()}});
  EXPECT_EQ(whole.waves, 1);
  for (const Index memory : {1, 20'000, 200'000}) {
    const SweepResult parts = sweep(
        samples, grid, design, {.repeats = 2, .conditions = {Device::cpu(1)}, .memory = memory});
    EXPECT_GT(parts.waves, 3);
    EXPECT_EQ(validation_losses(parts.ranking), validation_losses(whole.ranking));
  }
}

TEST(Sweep, CanVaryThePreprocessingAndTheDevice) {
  const Dataset data = saddle(60);
  const Samples raw(data, as_read);
  SweepOptions options;
  options.adjust = [&](const Variant& variant, Conditions& conditions, Samples& samples) {
    conditions.device = parse_device(variant["device"]);
    if (variant["scale"] == "none") samples = raw;
  };
  const Grid grid = {
      {"layers", "4,tanh,out"}, {"scale", "{none|standard}"}, {"device", "{cpu|reference}"}};
  const SweepResult result = sweep(data, grid, by_layers(), options);
  EXPECT_THAT(values_of(result.ranking, "scale"),
              ElementsAre("standard", "standard", "none", "none"));
  const double first = result.ranking[0].validation.score.mean;
  EXPECT_NE(result.ranking[1].validation.score.mean, first);
  EXPECT_NEAR(result.ranking[1].validation.score.mean, first, 1e-3 * first);
}

TEST(Sweep, ThatIsStoppedRanksTheVariantsThatFinished) {
  for (const std::string layers : {"out", "layernorm,out"}) {
    const Design design = [&](const FitContext& fit) {
      return Candidate{
          fit.model(layers), MSE{}, SGD{}, {.epochs = std::lround(fit.variant.number("epochs"))}};
    };
    Index done = 0;
    const SweepResult result =
        sweep(saddle(20), {{"epochs", "{2|1e9}"}}, design,
              {.folds = 2,
               .conditions = {Device::cpu(1)},
               .memory = Index{1} << 50,
               .on_progress = [&](const SweepProgress& progress) { done = progress.done; },
               .should_stop = [&] { return done >= 2; }});
    EXPECT_TRUE(result.stopped);
    EXPECT_THAT(values_of(result.ranking, "epochs"), ElementsAre("2"));
    EXPECT_FALSE(result.winner);
  }
}

TEST(Sweep, IsRefusedBeforeAnyModelTrains) {
  const Dataset data = saddle(20);
  const auto attempt = [&](const Grid& grid, const Design& design, SweepOptions options = {}) {
    options.memory = 1;
    options.on_progress = [](const SweepProgress&) { ADD_FAILURE() << "it began"; };
    return [=, &data] { sweep(data, grid, design, options); };
  };
  const auto refused = [](const auto&... parts) {
    return FailsWith(ErrorKind::invalid_argument, parts...);
  };
  const Grid one = {{"layers", "out"}};
  EXPECT_THAT(attempt({{"x", repeated("{0|1|2|3|4|5|6|7|8|9}", 12)}}, nullptr, {.repeats = 3}),
              refused("15000000000000 models", "1000000"));
  EXPECT_THAT(attempt({{"x", repeated("{0|1}", 2000)}}, nullptr), refused("over 1e+308 models"));
  EXPECT_THAT(attempt({{"layers", "4,{relu|rleu},out"}}, by_layers()),
              refused("with layers 4,rleu,out: "));
  EXPECT_THAT(attempt({{"layers", "{1|2}"}}, by_layers()), refused("with layers 2: ", "2 outputs"));
  EXPECT_THAT(attempt({{"layers", "out"}, {"lr", "{0.1|-1}"}}, by_layers()), refused("lr -1: "));
  EXPECT_THAT(attempt(one, by_layers(), {.folds = 1}), refused("at least 2 folds"));
  EXPECT_THAT(attempt(one, by_layers(), {.folds = 21}), refused("20 rows cannot fill 21 folds"));
  EXPECT_THAT(attempt(one, by_layers(), {.repeats = 0}), refused("at least 1 repeat"));
  EXPECT_THAT(attempt(one, by_layers(), {.held_out = 1}), refused("between 0 and 1"));
  EXPECT_THAT(attempt(one, by_layers(), {.criterion = Criterion::accuracy}),
              refused("no accuracy"));
  EXPECT_THAT(attempt(one, by_layers(), {.test = Dataset{noise(5, 2), noise(5, 1)}}),
              refused("the test data has 2 columns"));
  EXPECT_THAT(
      [] {
        sweep(saddle(2), {}, [](const FitContext& fit) { return default_candidate(fit); },
              {.folds = 2});
      },
      refused("too few rows to validate"));
  EXPECT_THAT([] { return Samples(Dataset{filled(3, 1, NAN), noise(3, 1)}); },
              refused("row 0", "nan"));
}

using SweepOnCuda = OnCuda;

TEST_F(SweepOnCuda, RanksAsTheCpuDoes) {
  const auto on = [](const Device& device) {
    return sweep(labelled(csv_of(saddle(48))),
                 {{"layers", "6,{relu|tanh|layernorm},out"}, {"lr", "{0.1|0.003}"}},
                 by_layers(MSE{}, {.epochs = 6, .batch_size = 16, .patience = 3}),
                 {.folds = 2, .conditions = {device}});
  };
  const SweepResult cpu = on(test_cpu());
  const SweepResult gpu = on(Device::cuda());
  EXPECT_EQ(gpu.placement.device.kind, Device::Kind::cuda);
  EXPECT_EQ(gpu.placement.path, Path::resident);
  ASSERT_EQ(gpu.ranking.size(), 6);
  for (const auto& [want, got] : std::views::zip(cpu.ranking, gpu.ranking)) {
    EXPECT_EQ(got.position, want.position);
    EXPECT_NEAR(got.validation.score.mean / want.validation.score.mean, 1, 1e-3);
  }
  EXPECT_THAT(values_of(gpu.winner->model), Near(values_of(cpu.winner->model), 1e-3f));
}

}  // namespace
}  // namespace lamina::testing
