#include <gmock/gmock.h>

#include <algorithm>
#include <ranges>

#include "support/command.h"
#include "support/expect_error.h"

namespace lamina::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

Index occurrences(std::string_view text, std::string_view part) {
  Index count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

/// Whether every tag is closed in its turn, and no number in one is NaN or infinite.
::testing::AssertionResult is_sound(std::string_view markup) {
  std::vector<std::string_view> open;
  for (auto at = markup.find('<'); at != std::string_view::npos; at = markup.find('<', at + 1)) {
    const std::string_view tag = markup.substr(at + 1, markup.find('>', at) - at - 1);
    const std::string_view name = tag.substr(0, tag.find(' '));
    if (!tag.contains("aria-label") && (tag.contains("nan") || tag.contains("inf")))
      return ::testing::AssertionFailure() << "a number is not finite in " << tag;
    if (tag.ends_with('/') || name == "meta" || name == "!DOCTYPE") continue;
    if (!name.starts_with('/')) {
      open.push_back(name);
    } else if (!open.empty() && open.back() == name.substr(1)) {
      open.pop_back();
    } else {
      return ::testing::AssertionFailure() << name << " closes nothing";
    }
  }
  if (!open.empty()) return ::testing::AssertionFailure() << open.back() << " is never closed";
  return ::testing::AssertionSuccess();
}

template <class... Parts>
auto Holds(const Parts&... parts) {
  return AllOf(::testing::Truly(is_sound), HasSubstr(parts)...);
}

std::string table_text(const std::string& header, const Dataset& data,
                       const std::vector<std::string>& classes = {}) {
  std::string text = header + "\n";
  for (Index row = 0; row < data.features.rows(); ++row) {
    for (Index col = 0; col < data.features.cols(); ++col)
      text += std::to_string(data.features(row, col)) + ",";
    const float target = data.targets(row, 0);
    text += (classes.empty() ? std::to_string(target) : classes.at(std::lround(target))) + "\n";
  }
  return text;
}

TEST(Plot, ShowsAnyTextAsText) {
  const std::string text = "<b a='1'>\"&\x01\xff";
  const std::string svg =
      to_svg({text, {text, false, {text}, {{text, 0}}}, {.label = text}, {{text, {0}, {1}}}});
  EXPECT_TRUE(is_sound(svg));
  EXPECT_EQ(occurrences(svg, "&lt;b a=&#39;1&#39;&gt;&quot;&amp; \uFFFD"), 7);
}

TEST(Plot, DrawsAnyValues) {
  const std::vector<std::vector<double>> cases = {{},
                                                  {0},
                                                  {5, 5},
                                                  {NAN, NAN},
                                                  {1, NAN, 2, HUGE_VAL, -3},
                                                  {-1e308, 1e308},
                                                  {-1e300, 1e300},
                                                  {1e-320, 2e-320},
                                                  {1e-250, 3e-250},
                                                  {1e15, 1e15 + 1},
                                                  {1, 1 + 1e-8}};
  for (const std::vector<double>& values : cases) {
    for (const bool logarithmic : {false, true}) {
      const PlotAxis axis = {.logarithmic = logarithmic};
      const std::string svg =
          to_svg({"", axis, axis, {{"", values, values, Series::Style::line_and_points, values}}});
      EXPECT_TRUE(is_sound(svg)) << ::testing::PrintToString(values);
      EXPECT_LT(svg.size(), 10'000);
    }
  }
  EXPECT_THAT([] { to_svg({.series = {{"a", {1, 2}, {1}}}}); },
              FailsWith(ErrorKind::invalid_argument, "'a' has 2 values of x"));
}

TEST(Plot, KeepsTheSpikeOfALongLineAndBreaksItAtAGap) {
  Series series = {.x = std::vector<double>(200'000), .y = std::vector<double>(200'000)};
  std::ranges::copy(std::views::iota(0, 200'000), series.x.begin());
  series.y[123'457] = 1;
  series.y[50'000] = NAN;
  const std::string svg = to_svg({.series = {series}});
  EXPECT_LT(svg.size(), 20'000);
  const std::size_t end = svg.find("stroke-linejoin");
  const std::string line = svg.substr(0, end).substr(svg.rfind("<path", end));
  EXPECT_EQ(occurrences(line, "M"), 2);
  EXPECT_THAT(line, ContainsRegex("L[0-9.]+ 27\\.7L"));
}

TEST(HtmlReport, StaysSmallForLargeJobs) {
  History history = {.kept_epoch = 5};
  for (Index epoch = 1; epoch <= 100'000; ++epoch) {
    const Metrics metrics = {.loss = epoch % 9 == 0 ? NAN : 2 + std::sin(epoch), .accuracy = 0.5};
    history.epochs.push_back({epoch, metrics, metrics, 1.0 / static_cast<double>(epoch)});
  }
  SweepResult result;
  for (int i = 0; i < 10'000; ++i) {
    Evaluation& one = result.ranking.emplace_back(Variant{{{"lr", std::to_string(i)}}});
    one.validation.score = {i + 1.0, 0.5};
    if (i >= 5000) one.failure = Error(ErrorKind::diverged, "<blew up>");
  }
  Dataset data = {noise(1'000'000, 2), Matrix(1'000'000, 1)};
  for (Index row = 0; row < data.targets.rows(); ++row) data.targets(row, 0) = row % 1000;
  Model model = sequential(2, {Linear{1000}});
  Trainer(model, CrossEntropy{}, SGD{}).step(data.view().slice(0, 8));

  HtmlReport report("Large");
  report.add_history(history);
  report.add_ranking(result);
  report.add_curves(validation_curves(result));
  report.add_predictions(model, data, "test");
  report.add_layers(std::vector<LayerFigures>(4096));
  EXPECT_THAT(report.html(), Holds("20,000 of the 1,000,000 test rows", "985 others",
                                   "5,000 failed", "&lt;blew up&gt;", "48 of 4,096 layers"));
  EXPECT_LT(report.html().size(), 500'000);
}

TEST(HtmlReport, CountsEachKindOfMistake) {
  Model model = one_weight(1);
  Trainer(model, BCEWithLogits{}, SGD{0}).step(column_of({1}), column_of({1}));
  HtmlReport report("");
  report.add_predictions(
      model, {column_of({-1, 1, -1, 1}), column_of({0, 0, 1, 1}), column_of({90, 10, 3, 7})},
      "test");
  EXPECT_THAT(report.html(),
              ContainsRegex(">90<title>90% .*>10<title>10% .*>3<title>30% .*>7<title>70% "));
}

TEST(ReportOption, DrawsAClassifierAndEscapesTheUsersText) {
  const Workspace space;
  write_file(space / "<i>.csv",
             table_text("<script>,a&b,<img src=x>", make_circles(), {"</svg>", "<b>"}));
  const Finished run = space.run("train '<i>.csv' --target '<img src=x>' --report r.html");
  EXPECT_THAT(run.out, HasSubstr("diagnosis   Nothing looks wrong."));
  const std::string page = read_file(space / "r.html");
  EXPECT_THAT(page, Holds("Loss curves", "Confusion matrix", "Decision boundary",
                          "Loss against training rows", "Outputs of each layer",
                          "Gradients and weights", "Nothing looks wrong", "&lt;script&gt;",
                          "a&amp;b", "&lt;/svg&gt;", "&lt;i&gt;.csv"));
  EXPECT_THAT(page, Not(ContainsRegex("<script|<img|<i>|<link|url\\(|href=\"[^#]")));
}

TEST(ReportOption, GivesTheDiagnosisInTheUsersUnitsAndAsJson) {
  const Workspace space;
  write_file(space / "t.csv",
             table_text("x,price", make_curve([](double x) { return 1000 + 50 * x; })));
  const std::string command =
      "train t.csv --target price --layers 8,relu,1,sigmoid --validation 0 --json";
  const auto diagnosis = space.run(command + " --report r.html").json()["diagnosis"];
  EXPECT_EQ(diagnosis["healthy"], false);
  EXPECT_EQ(diagnosis["findings"][0]["problem"], "bounded_output");
  EXPECT_EQ(diagnosis["findings"][0]["layer"], 3);
  EXPECT_THAT(diagnosis["findings"][0]["evidence"].get<std::string>(),
              HasSubstr("only predict 1,025 to 1,040, but the targets run from 1,000 to 1,050"));
  EXPECT_EQ(diagnosis["layers"].size(), 4);
  EXPECT_THAT(read_file(space / "r.html"), Holds("Predicted against actual", "The fitted curve",
                                                 ">1,040<", "it needs validation rows"));
  EXPECT_FALSE(space.run(command + " --no-diagnosis").json().contains("diagnosis"));
}

TEST(ReportOption, ChangesNothingOfTheModel) {
  const Workspace space;
  space.put(largest_feature(200, 3, 3));
  const std::string command =
      "train x.npy --labels y.npy --layers 8,batchnorm,relu,out --epochs 5 ";
  ASSERT_EQ(space.run(command + "--out a --report r.html").status, 0);
  ASSERT_EQ(space.run(command + "--out b --no-diagnosis").status, 0);
  EXPECT_EQ(read_file(space / "a"), read_file(space / "b"));
}

TEST(ReportOption, SaysWhyItLeavesOutALearningCurve) {
  const Workspace space;
  space.put(make_saddle());
  const auto page_of = [&](const std::string& command, const std::string& options) {
    EXPECT_EQ(space.run(command + " x.npy --labels y.npy --report r.html " + options).status, 0);
    return read_file(space / "r.html");
  };
  EXPECT_THAT(page_of("train", "--layers 1 --epochs 45000 --batch-size all --patience 0"),
              Holds("Left out: it would take several more fits"));
  const std::string small = "--layers 4,tanh,1 --epochs 2 --out m ";
  EXPECT_THAT(page_of("train", small), Holds("Loss against training rows"));
  for (const std::string command : {"train", "sweep"})
    EXPECT_THAT(page_of(command, small + "--init m"), Holds("has replaced the starting weights"));
}

TEST(ReportOption, ShowsARunThatDiverged) {
  const Workspace space;
  space.put(make_saddle());
  EXPECT_THAT(
      space.run("train x.npy --labels y.npy --layers 1 --optimizer sgd --lr 5 --batch-size all "
                "--patience 0 --report r.html"),
      IsRefused("diverged"));
  EXPECT_THAT(read_file(space / "r.html"), Holds("Training diverged.", "loss (log scale)"));
}

TEST(ReportOption, ShowsSweepsAndCurves) {
  const Workspace space;
  space.put(make_himmelblau({.rows = 300}));
  const std::string data = " x.npy --labels y.npy --folds 3 --epochs 20 --report r.html ";
  const auto json =
      space.run("sweep" + data + "--layers '{4|8},relu,out' --lr '{0.01|0.03|1e9}' --json").json();
  EXPECT_TRUE(json["diagnosis"].contains("findings"));
  EXPECT_THAT(
      read_file(space / "r.html"),
      Holds("6 variants by validation loss", "2 failed", "Loss against lr", "Loss against layers",
            "Loss against training rows", "Loss curves", "(shading)", "Diagnosis", "Layers"));
  EXPECT_NE(space.run("sweep" + data + "--lr 1e9").status, 0);
  EXPECT_THAT(read_file(space / "r.html"), Holds("no winner", "diverged"));
  EXPECT_EQ(space.run("curve" + data + "--layers 4,relu,out").status, 0);
  EXPECT_THAT(read_file(space / "r.html"), Holds("R² against training rows"));
}

TEST(ReportOption, IsRefusedBeforeTheDataIsRead) {
  const Workspace space;
  write_file(space / "t.csv", "not a table");
  for (const std::string command : {"train t.csv --target y ", "sweep t.csv --target y "}) {
    const auto with = [&](const std::string& options) { return space.run(command + options); };
    EXPECT_THAT(with("--report missing/r.html"), IsRefused("no folder missing"));
    EXPECT_THAT(with("--report ."), IsRefused("it is a folder"));
    EXPECT_THAT(with("--report t.csv"), IsRefused("also an input"));
    EXPECT_THAT(with("--report m --out ./m"), IsRefused("a file of its own"));
    EXPECT_THAT(with("--report ''"), IsRefused("--report"));
  }
}

}  // namespace
}  // namespace lamina::testing
