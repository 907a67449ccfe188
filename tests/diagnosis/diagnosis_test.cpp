#include <gmock/gmock.h>

#include <cstdlib>
#include <functional>
#include <ranges>

#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using enum Problem;

/// Rows to train on, followed by rows to validate on, and a way to train.
struct Patient {
  Dataset data;
  Index train_rows;
  std::string layers;  ///< Empty: the default recipe.
  Loss loss = MSE{};
  Optimizer optimizer = Adam{0.01};
  FitOptions fit = {.epochs = 100, .batch_size = 32};
  Initializer initializer = {};
  bool scales = false;
};

Index outputs_of(const Patient& patient) {
  if (!std::holds_alternative<CrossEntropy>(patient.loss)) return patient.data.targets.cols();
  return std::lround(std::ranges::max(patient.data.targets.values())) + 1;
}

struct Examined : Diagnosis {
  Floats outputs;  ///< For the training rows.
};

/// Trains each with its position as the seed.
std::vector<Examined> examine(const std::vector<Patient>& patients) {
  std::vector<Examined> all;
  for (const auto& [number, patient] : std::views::enumerate(patients)) {
    const DataView rows = patient.data;
    const DataView train = rows.slice(0, patient.train_rows);
    const DataView held = rows.slice(train.rows(), rows.rows() - train.rows());
    const Index outputs = outputs_of(patient);
    Initializer initializer = patient.initializer;
    initializer.seed = number;
    const bool usual = patient.layers.empty();
    Model model(
        rows.features.cols,
        usual ? default_layers(train.rows(), outputs) : parse_layers(patient.layers, outputs),
        initializer);
    if (usual || patient.scales) {
      model.set_scaling(standard_scaling(train.features),
                        classifies(patient.loss) ? Scaling() : standard_scaling(train.targets));
    }
    const Regimen regimen = default_regimen(model, train.rows());
    FitOptions fit = usual ? regimen.fit : patient.fit;
    fit.validation = held;
    const History history =
        Trainer(model, patient.loss, usual ? regimen.optimizer : patient.optimizer,
                {.device = Device::cpu(1), .seed = initializer.seed})
            .fit(train, fit);
    all.push_back({diagnose(model, history, train, {.validation = held}),
                   values_of(Predictor(model).outputs(train.features))});
  }
  return all;
}

using Maker = std::function<Patient(std::uint64_t seed)>;

std::vector<Examined> examine(const Maker& make, std::uint64_t seeds = 9) {
  return examine(std::views::iota(std::uint64_t{0}, seeds) | std::views::transform(make) |
                 std::ranges::to<std::vector>());
}

Examined examine_one(const Patient& patient) { return examine(std::vector{patient}).front(); }

Index count_with(const std::vector<Examined>& all, Problem problem) {
  return std::ranges::count_if(all,
                               [&](const Diagnosis& one) { return one.find(problem) != nullptr; });
}

std::vector<std::string_view> names_in(const Diagnosis& diagnosis) {
  return diagnosis.findings |
         std::views::transform([](const Finding& one) { return name(one.problem); }) |
         std::ranges::to<std::vector>();
}

void expect_healthy(const std::vector<Examined>& all) {
  for (const Diagnosis& one : all) EXPECT_THAT(one.findings, IsEmpty()) << to_string(one);
}

FitOptions full_batches(Index epochs) {
  return {.epochs = epochs, .batch_size = FitOptions::all_rows};
}

Patient on_himmelblau(std::uint64_t seed, Index rows, const std::string& layers, Index steps) {
  return {make_himmelblau({.rows = rows + 200, .seed = seed}),
          rows,
          layers,
          MSE{},
          Adam{},
          full_batches(steps)};
}

Patient on_circles(std::uint64_t seed, const std::string& layers, Index steps) {
  return {make_circles({.seed = seed}), 800, layers, BCEWithLogits{}, SGD{0.1},
          full_batches(steps)};
}

Patient on_saddle(std::uint64_t seed, const std::string& layers, Index epochs) {
  return {make_saddle({.seed = seed}),         700, layers, MSE{}, SGD{0.03},
          {.epochs = epochs, .batch_size = 10}};
}

/// Standard features, and a target from about 5 to 50, as house prices have.
Dataset made_up_prices(std::uint64_t seed) {
  return make_linear(
      {.rows = 500, .features = 13, .weight = 2, .bias = 25, .noise = 3, .seed = seed});
}

Patient on_prices(Dataset prices, const std::string& layers) {
  return {std::move(prices), 400, layers, MSE{}, Adam{0.01}, full_batches(100)};
}

/// A ReLU on the output dies in about a third of runs.
void expect_dead_outputs_found(const Maker& make) {
  Index died = 0;
  for (const Examined& one : examine(make, 40)) {
    const Finding* finding = one.find(dead_relus);
    const bool is_dead = std::ranges::max(one.outputs) == 0;
    died += is_dead ? 1 : 0;
    EXPECT_EQ(finding != nullptr && finding->layer == 5, is_dead) << to_string(one);
  }
  EXPECT_GE(died, 9);
}

TEST(Diagnosis, FindsThatATinyNetworkUnderfitsHimmelblau) {
  const auto all =
      examine([](auto seed) { return on_himmelblau(seed, 600, "2,sigmoid,2,sigmoid,1", 30'000); });
  EXPECT_GE(count_with(all, underfitting), 8);
  EXPECT_EQ(count_with(all, overfitting), 0);
}

TEST(Diagnosis, FindsThatAHundredRowsAreOverfitted) {
  const auto all =
      examine([](auto seed) { return on_himmelblau(seed, 100, "6,sigmoid,2,sigmoid,1", 100'000); });
  EXPECT_GE(count_with(all, overfitting), 8);
  EXPECT_EQ(count_with(all, underfitting), 0);
}

TEST(Diagnosis, FindsOverfittingThatEarlyStoppingCutShort) {
  const Labelled table = {read_table("examples/data/himmelblau.csv"), {"y"}};
  auto rows = std::views::iota(Index{0}, Index{100}) | std::ranges::to<std::vector>();
  rows.append_range(std::views::iota(Index{600}, Index{800}));
  Patient patient = on_himmelblau(0, 100, "6,sigmoid,2,sigmoid,1", 100'000);
  patient.data = infer_schema(table).encode(table, rows);
  patient.fit.patience = 10'000;
  patient.scales = true;
  EXPECT_GE(count_with(examine(std::vector(9, patient)), overfitting), 8);
}

TEST(Diagnosis, SaysWhenAWideGapMayBeChance) {
  const Dataset data = {noise(50, 2), noise(50, 1, 2)};
  const auto judge = [&](Index validation_rows) {
    return diagnose(sequential(2, {Linear{1}}), {}, data,
                    {.validation = data.view().slice(0, validation_rows),
                     .train_loss = 0.02,
                     .validation_loss = 0.2,
                     .inspect = {MSE{}}});
  };
  EXPECT_THAT(judge(4).overview, HasSubstr("too few rows"));
  EXPECT_EQ(judge(4).find(overfitting), nullptr);
  EXPECT_NE(judge(50).find(overfitting), nullptr);
}

TEST(Diagnosis, FindsThatFourSigmoidLayersLoseTheGradient) {
  const auto all = examine(
      [](auto seed) { return on_saddle(seed, "4,sigmoid,4,sigmoid,4,sigmoid,4,sigmoid,1", 50); });
  EXPECT_GE(count_with(all, vanishing_gradients), 8);
  EXPECT_GE(count_with(all, no_better_than_mean), 8);
}

TEST(Diagnosis, FindsADeadOutput) {
  expect_dead_outputs_found(
      [](auto seed) { return on_prices(made_up_prices(seed), "16,relu,8,sigmoid,1,relu"); });
}

TEST(Diagnosis, FindsThatASigmoidCannotReachPrices) {
  for (const bool scales : {false, true}) {
    const auto all = examine([&](auto seed) {
      Patient patient = on_prices(made_up_prices(seed), "16,relu,8,relu,1,sigmoid");
      patient.scales = scales;
      return patient;
    });
    EXPECT_EQ(count_with(all, bounded_output), 9);
    EXPECT_EQ(count_with(all, underfitting), 0);
  }
}

TEST(Diagnosis, FindsLinearLayersOnCircles) {
  for (const Diagnosis& one : examine([](auto seed) { return on_circles(seed, "10,10,1", 1000); }))
    EXPECT_THAT(names_in(one), ElementsAre("stacked_linear_layers", "no_better_than_mean"));
}

TEST(Diagnosis, OfRealHousePrices) {
  const char* path = std::getenv("LAMINA_BOSTON_CSV");
  if (path == nullptr || *path == '\0') GTEST_SKIP() << "LAMINA_BOSTON_CSV names no file";
  const Labelled table = {read_table(path), {"MEDV"}};
  // Every fifth row goes last, since the file is in the order of towns.
  auto rows = std::views::iota(Index{0}, table.table.rows()) | std::ranges::to<std::vector>();
  std::ranges::stable_partition(rows, [](Index row) { return row % 5 != 0; });
  const Dataset prices = infer_schema(table)
                             .fitted(table, std::span(rows).first(400), {.scale_targets = false})
                             .encode(table, rows);
  const auto with = [&](const std::string& layers) -> Maker {
    return [&, layers](auto) { return on_prices(prices, layers); };
  };
  EXPECT_EQ(count_with(examine(with("16,relu,8,relu,1,sigmoid")), bounded_output), 9);
  expect_dead_outputs_found(with("16,relu,8,sigmoid,1,relu"));
  expect_healthy(examine(with(""), 3));
}

TEST(Diagnosis, TellsAnUnfinishedRunFromASmallNetwork) {
  const auto all = examine([](auto seed) { return on_circles(seed, "10,relu,10,relu,1", 1000); });
  EXPECT_GE(count_with(all, not_converged), 8);
  EXPECT_LE(count_with(all, underfitting), 1);
}

TEST(Diagnosis, BlamesNoNetworkThatIsStillLearningFast) {
  const Dataset data = make_circles();
  const History history = {.epochs = {{1, {1.5}}, {2, {0.8}}, {3, {0.7}}}, .kept_epoch = 3};
  const Model model = sequential(2, parse_layers("10,relu,1"));
  EXPECT_THAT(names_in(diagnose(model, history, data, {.inspect = {BCEWithLogits{}}})),
              ElementsAre("not_converged", "no_better_than_mean"));
}

TEST(Diagnosis, BlamesEarlyStoppingThatEndsARunOnItsFirstPlateau) {
  const Dataset data = make_circles();
  const Model model = sequential(2, parse_layers("10,relu,1"));
  History history = {.kept_epoch = 1};
  for (Index epoch = 1; epoch <= 100; ++epoch)
    history.epochs.push_back({epoch, {0.7 - 3e-5 * static_cast<double>(epoch)}});
  EXPECT_THAT(names_in(diagnose(model, history, data, {.inspect = {BCEWithLogits{}}})),
              ElementsAre("not_converged", "no_better_than_mean"));
}

TEST(Diagnosis, FindsHiddenUnitsThatDied) {
  const auto all =
      examine([](auto seed) { return on_saddle(seed, "4,relu,4,relu,4,relu,4,relu,1", 20); });
  for (const Diagnosis& one : all) {
    if (one.find(no_better_than_mean) == nullptr) continue;
    EXPECT_THAT(names_in(one), ElementsAre("dead_relus", "no_better_than_mean"));
  }
  EXPECT_GE(count_with(all, no_better_than_mean), 3);
}

TEST(Diagnosis, FindsUnitsThatLargeWeightsSaturate) {
  Patient patient = on_saddle(0, "16,tanh,1", 5);
  patient.optimizer = SGD{1e-4};
  patient.initializer = {Initializer::Scheme::normal, 100};
  const Diagnosis diagnosis = examine_one(patient);
  ASSERT_NE(diagnosis.find(saturated_units), nullptr) << to_string(diagnosis);
  EXPECT_EQ(diagnosis.find(saturated_units)->layer, 1);
}

TEST(Diagnosis, FindsGradientsThatGrowOnTheirWayBack) {
  Patient patient = on_saddle(
      0,
      "32,tanh,32,tanh,32,tanh,32,tanh,32,tanh,32,tanh,32,tanh,32,tanh,32,tanh,32,tanh,32,tanh,1",
      2);
  patient.optimizer = SGD{1e-9};
  patient.initializer = {Initializer::Scheme::normal, 2};
  EXPECT_NE(examine_one(patient).find(exploding_gradients), nullptr);
}

TEST(Diagnosis, FindsThatRandomLabelsAreOnlyMemorised) {
  Dataset data = {noise(400, 10), largest_feature(400, 2, 2, 7).targets};
  const Diagnosis diagnosis = examine_one({std::move(data), 200, "64,relu,2", CrossEntropy{}});
  EXPECT_THAT(names_in(diagnosis), ElementsAre("overfitting", "no_better_than_mean"));
  EXPECT_THAT(diagnosis.find(overfitting)->advice, HasSubstr("Stop early"));
}

TEST(Diagnosis, RaisesNoAlarmOnceTheFaultsAreMended) {
  expect_healthy(examine(
      [](auto seed) { return on_himmelblau(seed, 600, "6,sigmoid,2,sigmoid,1", 50'000); }, 3));
  expect_healthy(examine([](auto seed) { return on_circles(seed, "10,relu,10,relu,1", 5000); }));
  expect_healthy(examine([](auto seed) { return on_prices(made_up_prices(seed), ""); }));
}

TEST(Diagnosis, RaisesNoAlarmOnNoisyData) {
  // The true function explains a fifth of the variance.
  const auto noisy = [](auto seed) {
    return make_saddle({.rows = 3000, .noise = 6, .seed = seed});
  };
  for (const Loss& loss : {Loss(MSE{}), Loss(L1{}), Loss(Huber{})})
    expect_healthy(examine([&](auto seed) { return Patient{noisy(seed), 2400, "", loss}; }, 1));
  expect_healthy(examine(
      [](auto seed) {
        return Patient{make_circles({.rows = 2000, .noise = 0.15, .seed = seed}), 1600, "",
                       CrossEntropy{}};
      },
      3));
}

TEST(Diagnosis, RaisesNoAlarmOnOtherKindsOfNetwork) {
  for (const char* layers : {"", "32,batchnorm,relu,out", "32,layernorm,gelu,dropout:0.1,out",
                             "16,16,silu,16,residual:3,out", "32,tanh,16,sigmoid,out"}) {
    SCOPED_TRACE(layers);
    expect_healthy(examine(
        [&](auto seed) {
          return Patient{largest_feature(1500, 6, 4, seed),
                         1200,
                         layers,
                         CrossEntropy{.label_smoothing = 0.05f},
                         Adam{0.01},
                         {.epochs = 30, .batch_size = 64, .schedule = Cosine{}}};
        },
        2));
  }
}

TEST(Diagnosis, AllowsABoundThatTheTargetsKeep) {
  Patient patient = {make_curve([](double x) { return x * x; }, {.rows = 400}), 300,
                     "8,tanh,1,sigmoid"};
  EXPECT_EQ(examine_one(patient).find(bounded_output), nullptr);
  patient.loss = BCEWithLogits{};
  EXPECT_THAT(examine_one(patient).find(bounded_output)->summary, HasSubstr("logits"));
}

TEST(Diagnosis, KnowsWhichLinearLayersCollapse) {
  const Dataset data = {noise(50, 8), noise(50, 1, 2)};
  const auto first_of_stack = [&](const char* layers) {
    const Diagnosis found =
        diagnose(sequential(8, parse_layers(layers)), {}, data, {.inspect = {MSE{}}});
    const Finding* finding = found.find(stacked_linear_layers);
    return finding != nullptr ? *finding->layer : -1;
  };
  EXPECT_EQ(first_of_stack("8,relu,8,dropout:0.1,batchnorm,1"), 2);
  EXPECT_EQ(first_of_stack("8,8,residual:1,1"), 0);
  EXPECT_EQ(first_of_stack("1"), -1);
  EXPECT_EQ(first_of_stack("2,16,relu,1"), -1);
  EXPECT_EQ(first_of_stack("8,layernorm,1"), -1);
}

TEST(Diagnosis, ComparesWithTheBestConstant) {
  const auto constant_loss = [](const Loss& loss, Index outputs, const Floats& targets) {
    const Dataset data = {noise(4, 1), column_of(targets), column_of({1, 1, 2, 0})};
    return diagnose(sequential(1, {Linear{outputs}}), {}, data, {.inspect = {loss}}).train.constant;
  };
  const double entropy = -(0.25 * std::log(0.25) + 0.75 * std::log(0.75));
  EXPECT_NEAR(constant_loss(MSE{}, 1, {0, 4, 4, 99}), 3, 1e-5);
  EXPECT_NEAR(constant_loss(L1{}, 1, {0, 4, 4, 99}), 1, 1e-5);
  EXPECT_NEAR(constant_loss(BCEWithLogits{}, 1, {0, 1, 1, 0}), entropy, 1e-5);
  EXPECT_NEAR(constant_loss(CrossEntropy{}, 3, {0, 1, 1, 2}), entropy, 1e-5);
  EXPECT_NEAR(constant_loss(CrossEntropy{{3, 1}}, 2, {0, 1, 1, 0}), std::log(2), 1e-5);
}

TEST(Diagnosis, BlamesNoModelForAConstantTarget) {
  expect_healthy({examine_one({{noise(200, 5), filled(200, 1, 2.5f)}, 150, ""})});
}

TEST(Diagnosis, SaysWhatItCouldNotCheck) {
  const Dataset one_row = {{{1}}, {{2}}};
  const Model model = sequential(1, parse_layers("4,batchnorm,relu,1"));
  const Diagnosis diagnosis = diagnose(model, {}, one_row, {.inspect = {MSE{}}});
  EXPECT_THAT(diagnosis.overview, HasSubstr("same target"));
  const Dataset data = {noise(9, 1), noise(9, 1)};
  EXPECT_THAT(diagnose(model, {}, data, {.inspect = {MSE{}}}).overview,
              HasSubstr("overfitting cannot be seen"));
  EXPECT_THAT([&] { diagnose(model, {}, data); }, FailsWith(ErrorKind::invalid_argument, "loss"));
  EXPECT_THAT([&] { diagnose(model, {}, {noise(9, 2), data.targets}, {.inspect = {MSE{}}}); },
              FailsWith(ErrorKind::invalid_argument, "2 columns"));
}

TEST(Diagnosis, InspectsALargeModelOnlyIfItFitsPoorly) {
  const Model model = sequential(4, parse_layers("1500,relu,1500,relu,1"));
  Dataset data = {noise(40, 4), noise(40, 1, 2)};
  EXPECT_EQ(diagnose(model, {}, data, {.train_loss = 9, .inspect = {MSE{}}}).layers.size(), 5);
  data.targets = Predictor(model).outputs(data.features);
  const Diagnosis spared = diagnose(model, {}, data, {.inspect = {MSE{}}});
  EXPECT_THAT(spared.layers, IsEmpty());
  EXPECT_THAT(spared.overview, HasSubstr("not inspected"));
}

TEST(Diagnosis, JudgesAWinnerByItsFolds) {
  const Design memorise = [](const FitContext& fit) {
    return Candidate{fit.model("32,relu,1"), MSE{}, Adam{0.01}, full_batches(300)};
  };
  SweepResult result = sweep(Dataset{noise(100, 10), noise(100, 1, 2)}, {}, memorise);
  const Diagnosis diagnosis = diagnose(result);
  EXPECT_EQ(diagnosis.validation->model, result.ranking.front().validation.mean.loss);
  EXPECT_NE(diagnosis.find(overfitting), nullptr);
  // The winner's own training loss is no match for the validation loss of other models.
  result.ranking.front().train = result.ranking.front().validation;
  EXPECT_EQ(diagnose(result).find(overfitting), nullptr);
  EXPECT_THAT([] { diagnose(SweepResult()); }, FailsWith(ErrorKind::invalid_argument, "no winner"));
}

TEST(LayerFigures, AreThoseWorkedOutByHand) {
  Model model = sequential(1, {Linear{2, false}, ReLU{}, Dropout{0}, Linear{1, false}, Sigmoid{}});
  model.set_tensor("0.weight", Floats{1, -1});
  model.set_tensor("3.weight", Floats{3, 4});
  model.set_scaling({{10}, {2}});
  // The network sees 1 and 3. The row of weight 0 would wake the second unit.
  const Dataset data = {column_of({12, 16, 0}), column_of({0, 0, 0}), column_of({1, 1, 0})};
  const auto layers = inspect_layers(model, data, {L1{}});
  ASSERT_EQ(layers.size(), 4);
  EXPECT_DOUBLE_EQ(layers[0].deviation, std::sqrt(5));
  EXPECT_EQ(layers[1].dead, 0.5);
  EXPECT_EQ(layers[2].position, 3);
  EXPECT_EQ(layers[2].mean, 6);
  EXPECT_THAT(layers[2].percentiles, ElementsAre(3, 3, 9, 9, 9));
  EXPECT_EQ(layers[2].weight_norm, 5);
  EXPECT_EQ(layers[3].saturated, 0.5);
  const auto slope = [](double x) { return std::exp(-x) / std::pow(1 + std::exp(-x), 2); };
  const double gradient = (slope(3) + 3 * slope(9)) / 2;
  EXPECT_NEAR(*layers[2].gradient_norm, gradient, 1e-6);
  EXPECT_NEAR(*layers[0].gradient_norm, 3 * gradient, 1e-6);
}

TEST(LayerFigures, EndInThePredictionsAndLeaveTheModelAlone) {
  const Dataset data = {noise(100, 4), noise(100, 1, 2)};
  Model model = sequential(4, parse_layers("4,batchnorm,elu,residual:3,dropout:0.5,4,layernorm,"
                                           "residual:3,residual:8,flatten,1"));
  Trainer(model, MSE{}, SGD{0.1}).fit(data, {.epochs = 3, .batch_size = 20});
  const Floats before = values_of(model);
  const LayerFigures last = inspect_layers(model, data).back();
  const Scaling predicted = standard_scaling(Predictor(model).outputs(data.features));
  EXPECT_NEAR(last.mean, predicted.mean[0], 1e-5);
  EXPECT_NEAR(last.deviation, predicted.deviation[0], 1e-5);
  EXPECT_EQ(values_of(model), before);
}

}  // namespace
}  // namespace lamina::testing
