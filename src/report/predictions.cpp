#include <algorithm>
#include <ranges>

#include "base/figures.h"
#include "plot/scale.h"
#include "report/answers.h"
#include "report/sections.h"

namespace lamina::report {
namespace {

/// A point for each row.
Series scatter(const Answers& answers, auto x, auto y) {
  Series points = {.style = Series::Style::points};
  for (Index row = 0; row < answers.predictions.rows(); ++row) {
    points.x.push_back(x(row));
    points.y.push_back(y(row));
  }
  return points;
}

plot::Extent extent_of(const std::vector<double>& values) {
  plot::Extent extent;
  for (const double value : values) extent.include(value);
  return extent;
}

std::string agreement_picture(const Answers& answers, Index col) {
  const std::string name = answers.target_name(col);
  const Series points = scatter(
      answers, [&](Index row) { return answers.actual(row, col); },
      [&](Index row) { return answers.predicted(row, col); });
  const auto [low, high] = extent_of(points.x);
  return to_svg({"Predicted against actual",
                 {"actual " + name},
                 {"predicted " + name},
                 {points, {"a perfect fit", {low, high}, {low, high}, Series::Style::dashed}}});
}

std::string errors_picture(const Answers& answers) {
  const Series points = scatter(
      answers, [&](Index row) { return answers.predicted(row); },
      [&](Index row) { return answers.actual(row) - answers.predicted(row); });
  return to_svg({"Errors",
                 {"predicted " + answers.target_name(0)},
                 {.label = "actual less predicted", .guides = {{"", 0}}},
                 {points}});
}

/// For one feature and one target.
std::string curve_picture(const Answers& answers) {
  constexpr Index steps = 200;
  Series points = scatter(
      answers, [&](Index row) { return answers.rows.features(row, 0); },
      [&](Index row) { return answers.actual(row); });
  const auto [low, high] = extent_of(points.x);
  Matrix inputs(steps + 1, 1);
  for (auto [step, input] : std::views::enumerate(inputs.values()))
    input = static_cast<float>(std::lerp(low, high, static_cast<double>(step) / steps));
  const Matrix predictions = answers.predict(inputs);
  Series curve = {"the model", {inputs.values().begin(), inputs.values().end()}};
  for (const float prediction : predictions.values())
    curve.y.push_back(prediction + answers.offset(0));
  for (Series* series : {&points, &curve}) {
    for (double& x : series->x) x = answers.feature_value(0, x);
  }
  return to_svg(
      {"The fitted curve", {answers.feature_name(0)}, {answers.target_name(0)}, {points, curve}});
}

}  // namespace

Section predictions_section(const Model& model, const DataView& data, std::string_view part) {
  constexpr Index most_targets = 4;
  const Answers answers(model, data);
  const Index targets = answers.predictions.cols();
  const bool regresses = answers.classes() == 0;
  std::string pictures;
  for (Index col = 0; col < std::min(targets, most_targets); ++col)
    pictures += regresses ? agreement_picture(answers, col) : confusion_picture(answers, col);
  const bool can_draw = targets == 1 && answers.has_plain_features();
  if (can_draw && model.inputs() == 2) {
    pictures += map_picture(answers, model);
  } else if (can_draw && model.inputs() == 1 && regresses) {
    pictures += curve_picture(answers);
  } else if (targets == 1 && regresses) {
    pictures += errors_picture(answers);
  }

  const Index shown = answers.predictions.rows();
  std::string note = fmt::format("On {}the {}.", shown < data.rows() ? grouped(shown) + " of " : "",
                                 counted(data.rows(), std::string(part) + " row"));
  if (targets > most_targets)
    note += fmt::format(" The first {} of {} targets are shown.", most_targets, grouped(targets));
  const auto lost = std::ranges::count_if(answers.predictions.values(),
                                          [](float value) { return !std::isfinite(value); });
  if (lost > 0)
    note += fmt::format(" It leaves out {} that are not finite.", counted(lost, "answer"));
  return {note, gallery(pictures)};
}

}  // namespace lamina::report
