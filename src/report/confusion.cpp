#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/figures.h"
#include "plot/chart.h"
#include "report/answers.h"

namespace lamina::report {
namespace {

/// Rows counted by their class and their prediction. Of many classes, those with the most mistakes
/// have a line each, and the rest share the last.
struct Confusion {
  Confusion(const Answers& answers, Index col) : line_of(answers.classes()) {
    const auto for_each_row = [&](auto count) {
      const MatrixView weights = answers.rows.weights;
      for (Index row = 0; row < answers.predictions.rows(); ++row) {
        if (std::isnan(answers.predicted(row, col))) continue;
        count(std::lround(answers.actual(row, col)), std::lround(answers.predicted(row, col)),
              weights.empty() ? 1.0 : weights(row, 0));
      }
    };
    std::vector<double> mistakes(answers.classes());
    for_each_row([&](Index actual, Index predicted, double weight) {
      for (const Index label : {actual, predicted})
        mistakes[label] += actual != predicted ? weight : 0;
    });
    choose_lines(answers, mistakes);
    counts.assign(names.size(), std::vector<double>(names.size()));
    for_each_row([&](Index actual, Index predicted, double weight) {
      counts[line_of[actual]][line_of[predicted]] += weight;
    });
  }

  void choose_lines(const Answers& answers, const std::vector<double>& mistakes) {
    constexpr Index most = 16;
    auto labels = std::views::iota(Index{0}, answers.classes()) | std::ranges::to<std::vector>();
    pooled = answers.classes() > most;
    if (pooled) {
      std::ranges::stable_sort(labels, std::greater(),
                               [&](Index label) { return mistakes[label]; });
      labels.resize(most - 1);
      std::ranges::sort(labels);
    }
    std::ranges::fill(line_of, std::ssize(labels));
    for (const Index label : labels) {
      line_of[label] = std::ssize(names);
      names.push_back(answers.class_name(label));
    }
    if (pooled) names.push_back(counted(answers.classes() - std::ssize(labels), "other"));
  }

  /// Where the shared lines cross, answers may be right or wrong.
  [[nodiscard]] std::string_view colour(Index actual, Index predicted) const {
    if (actual != predicted) return "#b9391c";
    return pooled && actual + 1 == std::ssize(names) ? "#64748b" : plot::colour(0);
  }

  bool pooled = false;
  std::vector<Index> line_of;  ///< By class.
  std::vector<std::string> names;
  std::vector<std::vector<double>> counts;
};

}  // namespace

std::string confusion_picture(const Answers& answers, Index col) {
  const Confusion confusion(answers, col);
  const auto size = static_cast<double>(confusion.names.size());
  plot::Chart chart(
      {(confusion.pooled ? "The most confused classes of " : "Confusion matrix of ") +
           answers.target_name(col),
       {.label = "predicted", .names = confusion.names},
       {.label = "actual", .names = {confusion.names.rbegin(), confusion.names.rend()}},
       {},
       {}});
  for (const auto& [actual, counts] : std::views::enumerate(confusion.counts)) {
    const double total = std::reduce(counts.begin(), counts.end());
    const double y = size - 1 - static_cast<double>(actual);
    for (const auto [predicted, count] : std::views::enumerate(counts)) {
      const auto x = static_cast<double>(predicted);
      const double share = total > 0 ? count / total : 0;
      const double depth = count > 0 ? 0.08 + 0.92 * share : 0;
      const std::string cell =
          fmt::format(R"(d="M{:.1f} {:.1f}H{:.1f}V{:.1f}H{:.1f}Z")", chart.x(x - 0.5),
                      chart.y(y + 0.5), chart.x(x + 0.5), chart.y(y - 0.5), chart.x(x - 0.5));
      chart.draw(R"(<path {} fill="#f8fafc" stroke="#fff"/>)", cell);
      if (count == 0) continue;
      chart.draw(R"(<path {} fill="{}" fill-opacity="{:.2f}" stroke="#fff"/>)", cell,
                 confusion.colour(actual, predicted), depth);
      chart.draw(
          R"(<text x="{:.1f}" y="{:.1f}" dy=".35em" text-anchor="middle" font-size="{:.0f}" )"
          R"(fill="{}">{}<title>{} of the row</title></text>)",
          chart.x(x), chart.y(y), std::clamp(130 / size, 9.0, 18.0),
          depth > 0.6 ? "#fff" : "#0f172a", figure(count), percent(share));
    }
  }
  return chart.svg();
}

}  // namespace lamina::report
