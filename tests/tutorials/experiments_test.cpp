// Runs the programs of examples/tutorials/, and holds what they print to the criteria of
// docs/experiments.md. Those are set around what PyTorch and JAX give.

#include <gmock/gmock.h>

#include <iterator>
#include <map>
#include <sstream>

#include "support/command.h"

namespace lamina::testing {
namespace {

using ::testing::AllOf;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;

/// A figure over the seeds.
struct Range {
  double median = 0;
  double lowest = 0;
  double highest = 0;
};

/// One run of a tutorial's program.
class Tutorial {
 public:
  explicit Tutorial(const std::string& name, const std::string& arguments = "") {
    const Finished run = folder_.run_program("tutorial_" + name, arguments);
    EXPECT_EQ(run.status, 0) << run.err;
    text_ = run.out;
  }

  /// From a line "NAME = MEDIAN from LOWEST to HIGHEST", or "NAME = VALUE".
  Range operator[](const std::string& name) const {
    std::istringstream lines(text_);
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with(name)) continue;
      std::istringstream rest(line.substr(name.size()));
      const std::vector<std::string> words(std::istream_iterator<std::string>(rest), {});
      if (words.empty() || words.front() != "=") continue;
      const double median = std::stod(words.at(1));
      return {median, words.size() > 2 ? std::stod(words.at(3)) : median, std::stod(words.back())};
    }
    throw std::runtime_error("there is no figure '" + name + "' in:\n" + text_);
  }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::string plot(const std::string& name) const {
    return read_file(folder_ / (name + ".svg"));
  }

 private:
  Workspace folder_;
  std::string text_;
};

auto Within(double low, double high) { return AllOf(Ge(low), Le(high)); }

auto EachWithin(double low, double high) {
  return AllOf(::testing::Field("lowest", &Range::lowest, Ge(low)),
               ::testing::Field("highest", &Range::highest, Le(high)));
}

std::string as_argument(const std::filesystem::path& path) {
  return "'" + std::filesystem::absolute(path).string() + "'";
}

TEST(Tutorials, CapacityAndLearningCurves) {
  const Tutorial run("capacity", as_argument("examples/data/himmelblau.csv") + " 100 600");
  EXPECT_THAT(run["2-2-2-1, 600 rows: training loss"].median, Within(3.1, 3.4));
  EXPECT_THAT(run["2-2-2-1, 600 rows: test loss"].median, Within(3.1, 3.4));

  EXPECT_THAT(run["2-6-2-1, 600 rows: training loss"].median, Within(0.85, 1.15));
  EXPECT_LT(run["2-6-2-1, 600 rows: test loss"].median, 1.4);
  EXPECT_LT(run["2-6-2-1, 100 rows: training loss"].median, 1.4);
  EXPECT_GT(run["2-6-2-1, 100 rows: test loss"].median, 1.8);

  EXPECT_GT(run["2-2-2-1, 600 rows, 10,000 steps: test loss"].median, 3.1);
  EXPECT_LT(run["2-6-2-1, 600 rows, 10,000 steps: test loss"].median, 2.0);
  EXPECT_THAT(run.plot("capacity-2-6-2-1"), HasSubstr("training rows"));
}

TEST(Tutorials, ActivationAndDepth) {
  const Tutorial run("depth");
  const auto loss = [&](const std::string& name) { return run[name + ": training loss"]; };
  EXPECT_THAT(loss("2-1").median, Within(7.5, 13));
  EXPECT_THAT(loss("2-4-1, no activation").median, Within(7.5, 13));

  for (const std::string activation : {"relu", "sigmoid", "tanh"}) {
    EXPECT_LT(loss("2-4-1, " + activation).median, 6) << activation;
    EXPECT_LT(loss("2-4-1, " + activation).lowest, 2.5) << activation;
  }

  EXPECT_GT(loss("relu, depth 4").median, 5);
  EXPECT_GT(loss("relu, depth 4").median, loss("relu, depth 1").median);

  EXPECT_LT(loss("sigmoid, depth 1").median, 3);
  EXPECT_GT(loss("sigmoid, depth 4").median, 7.5);
  EXPECT_GT(run["sigmoid, depth 1: first gradient"].median,
            30 * run["sigmoid, depth 4: first gradient"].median);

  EXPECT_LT(loss("tanh, depth 1").median, 3.2);
  EXPECT_LT(loss("tanh, depth 2").median, 3.2);
}

TEST(Tutorials, ActivationSweepOnHousePrices) {
  const char* path = std::getenv("LAMINA_BOSTON_CSV");
  if (path == nullptr || *path == '\0') GTEST_SKIP() << "LAMINA_BOSTON_CSV names no file";
  const Tutorial run("houses", as_argument(path));
  EXPECT_LT(run["best of the 27 in hindsight: test loss"].median, 27);
  EXPECT_GT(run["its lead over sigmoid and tanh outputs"].lowest, 0);

  EXPECT_GE(run["sigmoid and tanh outputs: test loss"].lowest, 504.9);
  EXPECT_LT(run["sigmoid and tanh outputs: test loss"].median, 510);

  EXPECT_LT(run["16,relu,8,relu,1: test loss"].median, 25);
  EXPECT_LT(run["chosen by cross-validation: test loss"].median, 25);
}

TEST(Tutorials, LinearAgainstNonlinear) {
  const Tutorial run("nonlinearity", as_argument("examples/data/circles.csv"));
  EXPECT_THAT(run["rings, no activation: training loss"], EachWithin(0.690, 0.694));
  EXPECT_GT(run["rings, no activation: fall in that loss"].lowest, 0);
  EXPECT_LT(run["rings, no activation: test accuracy"].highest, 0.6);

  EXPECT_LT(run["rings, relu: training loss"].median, 0.68);

  EXPECT_LT(run["rings, relu, 3,000 steps: training loss"].median, 0.05);
  EXPECT_GE(run["rings, relu, 3,000 steps: test accuracy"].median, 0.98);

  EXPECT_LT(run["line, no activation: training loss"].median, 0.04);
  EXPECT_LT(run["line, no activation: test loss"].median, 0.08);
}

// cli/fashion_test.cpp judges the whole ten epochs, on every device.
TEST(Tutorials, ClothesAreMostlyKnownAfterOneEpoch) {
  if (!std::filesystem::exists("/usr/share/datasets/fashion-mnist"))
    GTEST_SKIP() << "dataset-fashion-mnist is not installed";
  const Tutorial run("clothes", "1");
  EXPECT_GT(run["784-256-10: test accuracy over the epochs"].median, 0.5);
  EXPECT_GT(run["784-256-256-10: test accuracy over the epochs"].median, 0.5);
}

TEST(Tutorials, PolynomialsThroughASquareRoot) {
  const Tutorial run("polynomials");
  EXPECT_GT(run["degree 3: fall in that MSE"].lowest, 0);
  EXPECT_GT(run["degree 10: fall in that MSE"].lowest, 0);
  const double cubic = run["degree 3: MSE on the true curve"].median;
  EXPECT_LT(cubic, run["degree 1: MSE on the true curve"].median);
  EXPECT_LT(cubic, run["degree 10: MSE on the true curve"].median);

  EXPECT_NEAR(run["x^2: coefficient of x^2"].median, 1, 1e-4);
  EXPECT_NEAR(run["x^2: coefficient of x"].median, 0, 1e-4);
  EXPECT_NEAR(run["x^2: constant"].median, 0, 1e-4);
}

TEST(Tutorials, OverfittingAndWeightDecay) {
  const Tutorial run("overfitting");
  EXPECT_LT(run["cubic, 4 features: largest weight error"].median, 0.25);
  EXPECT_LT(run["cubic, 4 features: test loss"].median, 0.025);

  EXPECT_GT(run["cubic, 2 features: training loss"].median, 2);

  for (const std::string cubic : {"cubic, 8 features", "cubic, 20 features"}) {
    EXPECT_LT(run[cubic + ": training loss"].median, 0.04) << cubic;
    EXPECT_LT(run[cubic + ": test loss"].median, 0.2) << cubic;
    EXPECT_THAT(run[cubic + ": largest weight error"].median, Within(0.35, 1.1)) << cubic;
  }

  EXPECT_THAT(run["weight decay 0: weight norm"], EachWithin(10, 17));
  EXPECT_LT(run["weight decay 0: training loss"].highest, 1e-6);
  EXPECT_GT(run["weight decay 0: test loss"].lowest, 60);

  EXPECT_THAT(run["weight decay 6: weight norm"], EachWithin(0.015, 0.08));
  EXPECT_LT(run["weight decay 6: test loss"].highest, 0.045);
}

// train/arithmetic_test.cpp and train/replay_test.cpp judge the values, on every device.
TEST(Tutorials, ActivationsArePlottedWithTheirSlopes) {
  const Tutorial run("functions");
  const std::map<std::string, double> slopes_at_zero = {{"relu", 0},       {"sigmoid", 0.25},
                                                        {"tanh", 1},       {"leaky_relu", 0.01},
                                                        {"softplus", 0.5}, {"silu", 0.5}};
  for (const auto& [name, slope] : slopes_at_zero) {
    EXPECT_EQ(run[name + ": slope at 0"].median, slope) << name;
    EXPECT_THAT(run.plot(name), AllOf(HasSubstr(name), HasSubstr("slope")));
  }
  EXPECT_THAT(run.text(), HasSubstr("dropout:1 on ones, in training\n  0  0  0  0  0\n"));
  EXPECT_THAT(run.text(), HasSubstr("dropout:1 on ones, in prediction\n  1  1  1  1  1\n"));
}

}  // namespace
}  // namespace lamina::testing
