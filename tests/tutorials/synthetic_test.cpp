#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "support/command.h"
#include "support/expect_error.h"

namespace lamina::testing {
namespace {

using std::numbers::sqrt2;
using std::numbers::sqrt3;

constexpr Index many = 20'000;

/// Expects `value(row)` to have this mean and deviation, within four standard errors.
void expect_moments(const std::function<double(Index)>& value, double mean, double deviation) {
  Matrix column(many, 1);
  for (Index row = 0; row < many; ++row) column(row, 0) = static_cast<float>(value(row));
  const Scaling found = standard_scaling(column);
  EXPECT_NEAR(found.mean[0], mean, 4 * deviation / std::sqrt(many));
  EXPECT_NEAR(found.deviation[0], deviation, 4 * deviation / std::sqrt(2 * many));
}

TEST(Synthetic, CirclesAreTwoEvenRings) {
  const Dataset data = make_circles({.rows = many, .noise = 0.002, .inner_radius = 0.5});
  const Matrix& x = data.features;
  const auto radius = [&](Index row) { return data.targets(row, 0) == 1 ? 0.5 : 1; };
  expect_moments([&](Index row) { return data.targets(row, 0); }, 0.5, 0.5);
  expect_moments([&](Index row) { return std::hypot(x(row, 0), x(row, 1)) - radius(row); }, 0,
                 0.002);
  expect_moments([&](Index row) { return std::atan2(x(row, 1), x(row, 0)); }, 0,
                 std::numbers::pi / sqrt3);
}

TEST(Synthetic, HimmelblauIsItsFunctionPlusNoise) {
  const Dataset data = make_himmelblau({.rows = many});
  const auto noise = [&](Index row) {
    const double a = data.features(row, 0);
    const double b = data.features(row, 1);
    return data.targets(row, 0) - (std::pow(a * a + b - 11, 2) + std::pow(a + b * b - 7, 2)) / 100;
  };
  expect_moments(noise, 0, 1);
  expect_moments([&](Index row) { return data.features(row, 1); }, 0, 6 / sqrt3);
}

TEST(Synthetic, TheSaddleIsItsFunctionPlusNoise) {
  const Dataset data = make_saddle({.rows = many});
  const Matrix& x = data.features;
  const auto height = [&](Index row) { return 2 * x(row, 0) * x(row, 0) - x(row, 1) * x(row, 1); };
  expect_moments([&](Index row) { return data.targets(row, 0) - height(row); }, 0, 0.01);
  expect_moments([&](Index row) { return x(row, 0) + x(row, 1); }, 0, sqrt2);
}

TEST(Synthetic, APolynomialKeepsItsTargetsHoweverManyPowersItShows) {
  const Dataset data = make_polynomial({.rows = many, .features = 6});
  const auto noise = [&](Index row) {
    const double x = data.features(row, 1);
    return data.targets(row, 0) - (5 + 1.2 * x - 3.4 * x * x / 2 + 5.6 * x * x * x / 6);
  };
  expect_moments(noise, 0, 0.1);
  expect_moments([&](Index row) { return data.features(row, 1); }, 0, 1);
  EXPECT_EQ(data.features(7, 0), 1);
  EXPECT_FLOAT_EQ(data.features(7, 5), std::pow(data.features(7, 1), 5) / 120);
  EXPECT_EQ(values_of(make_polynomial({.rows = many, .features = 2}).targets),
            values_of(data.targets));
}

TEST(Synthetic, LinearTargetsSumTheFeatures) {
  const Dataset data = make_linear({.rows = many, .features = 3, .weight = 2, .bias = -1});
  const Matrix& x = data.features;
  const auto sum = [&](Index row) { return x(row, 0) + x(row, 1) + x(row, 2); };
  expect_moments(sum, 0, sqrt3);
  expect_moments([&](Index row) { return data.targets(row, 0) - 2 * sum(row); }, -1, 0.01);
}

TEST(Synthetic, ACurveIsSampledEvenlyFromEndToEnd) {
  const auto twice = [](double x) { return 2 * x; };
  const Dataset exact = make_curve(twice, {.rows = 3, .first = -1, .last = 4});
  EXPECT_EQ(values_of(exact.features), (Floats{-1, 1.5, 4}));
  EXPECT_EQ(values_of(exact.targets), (Floats{-2, 3, 8}));
  EXPECT_EQ(make_curve(twice, {.rows = 1, .first = 3}).targets(0, 0), 6);
  const Dataset data = make_curve(twice, {.rows = many, .jitter = 0.1});
  expect_moments([&](Index row) { return data.targets(row, 0) - 2 * data.features(row, 0); }, 0,
                 0.1 / sqrt3);
}

TEST(Synthetic, ASeedFixesTheRowsWhateverTheirNumber) {
  const Floats few = values_of(make_saddle({.rows = 5, .seed = 1}).targets);
  const Dataset more = make_saddle({.rows = 50, .seed = 1});
  EXPECT_EQ(values_of(Matrix(more.view().slice(0, 5).targets)), few);
  for (const std::uint64_t seed : {2ULL, 1 + (1ULL << 32U)})
    EXPECT_NE(values_of(make_saddle({.rows = 5, .seed = seed}).targets), few);
}

TEST(Synthetic, AModelWithTheSameSeedKnowsNothingOfTheRows) {
  const Dataset data = make_linear({.rows = 1, .features = many});
  const Floats weights =
      sequential(many, {Linear{1}}, {Initializer::Scheme::normal, 1}).tensor("0.weight").values;
  expect_moments([&](Index col) { return data.features(0, col) - weights[col]; }, 0, sqrt2);
}

TEST(Synthetic, RefusesSettingsThatMakeNoDataSet) {
  const auto refused = [](const char* part) {
    return FailsWith(ErrorKind::invalid_argument, part);
  };
  const double nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_THAT([] { make_circles({.rows = 0}); }, refused("rows, not 0"));
  EXPECT_THAT([] { make_circles({.inner_radius = 1}); }, refused("inner radius"));
  EXPECT_THAT([&] { make_saddle({.noise = nan}); }, refused("noise"));
  EXPECT_THAT([] { make_linear({.features = -1}); }, refused("features, not -1"));
  EXPECT_THAT([] { make_polynomial({.weights = {1e39}}); }, refused("not finite"));
  EXPECT_THAT([] { make_curve({}); }, refused("function"));
  EXPECT_THAT([] { make_linear({.rows = 1 << 30, .features = 1 << 20}); },
              FailsWith(ErrorKind::out_of_memory, "bytes"));
}

TEST(Generate, WritesTheLibrarysRowsExactly) {
  const Workspace folder;
  const std::string command = "generate linear --rows 30 --features 3 --noise 0.5 --seed 7";
  ASSERT_EQ(folder.run(command + " --out data.csv").status, 0);
  const Labelled table = {read_table(folder / "data.csv"), {"y"}};
  EXPECT_THAT(table.table.names(), ::testing::ElementsAre("x1", "x2", "x3", "y"));
  const Dataset read = infer_schema(table).encode(table);
  const Dataset made = make_linear({.rows = 30, .features = 3, .noise = 0.5, .seed = 7});
  EXPECT_EQ(values_of(read.features), values_of(made.features));
  EXPECT_EQ(values_of(read.targets), values_of(made.targets));
  EXPECT_EQ(folder.run(command).out, read_file(folder / "data.csv"));
}

TEST(Generate, GivesTablesThatTheDefaultRecipeLearns) {
  const Workspace folder;
  const auto score = [&](const std::string& name, const char* key) -> double {
    EXPECT_EQ(folder.run("generate " + name + " --out data.csv").status, 0);
    return folder.run("train data.csv --target y --device cpu --json").json()["validation"][key];
  };
  EXPECT_GT(score("circles", "accuracy"), 0.95);
  EXPECT_GT(score("himmelblau", "r2"), 0.7);
  EXPECT_GT(score("saddle", "r2"), 0.9);
  EXPECT_GT(score("polynomial", "r2"), 0.9);
}

TEST(Generate, RefusesWhatItCannotWrite) {
  const Workspace folder;
  EXPECT_THAT(folder.run("generate moons"), IsRefused("'moons'", "circles"));
  EXPECT_THAT(folder.run("generate circles --features 3"), IsRefused("--features"));
  EXPECT_THAT(folder.run("generate circles --noise -1"), IsRefused("noise"));
  EXPECT_THAT(folder.run("generate circles --rows 99999999999"), IsRefused("99999999999"));
  EXPECT_THAT(folder.run("generate circles --out no/data.csv"), IsRefused("no folder"));
  EXPECT_THAT(folder.run("generate circles --out /dev/full"), IsRefused("/dev/full"));
}

}  // namespace
}  // namespace lamina::testing
