#include <algorithm>
#include <cmath>
#include <functional>

#include "base/figures.h"
#include "plot/scale.h"
#include "report/sections.h"

namespace lamina::report {
namespace {

using Measure = std::function<std::optional<double>(const Metrics&)>;

Plot by_epoch(const History& history, std::string title, std::string label) {
  constexpr std::size_t many = 5000;  // Most of the change in so many comes early.
  Plot plot = {std::move(title), {"epoch", history.epochs.size() >= many}, {std::move(label)}};
  plot.x.whole = true;
  if (history.kept_epoch > 0 && history.kept_epoch < std::ssize(history.epochs)) {
    plot.x.guides = {
        {"kept epoch " + grouped(history.kept_epoch), static_cast<double>(history.kept_epoch)}};
  }
  return plot;
}

/// Returns how far the values reach.
plot::Extent add_series(Plot& plot, const History& history, const Measure& measure) {
  constexpr std::size_t few = 30;
  const auto style =
      history.epochs.size() <= few ? Series::Style::line_and_points : Series::Style::line;
  Series train = {.name = "training", .style = style};
  Series validation = {.name = "validation", .style = style};
  plot::Extent extent;
  const auto add = [&](Series& series, Index epoch, const Metrics& metrics) {
    series.x.push_back(static_cast<double>(epoch));
    extent.include(series.y.emplace_back(measure(metrics).value_or(NAN)));
  };
  for (const Epoch& epoch : history.epochs) {
    add(train, epoch.number, epoch.train);
    if (epoch.validation) add(validation, epoch.number, *epoch.validation);
  }
  plot.series.push_back(std::move(train));
  if (!validation.x.empty()) plot.series.push_back(std::move(validation));
  return extent;
}

std::string loss_picture(const History& history) {
  Plot plot = by_epoch(history, "Loss", "loss");
  const auto [low, high] = add_series(plot, history, &Metrics::loss);
  plot.y.logarithmic = spans_decades(low, high);
  return to_svg(plot);
}

std::string score_picture(const History& history) {
  if (history.epochs.front().train.accuracy) {
    Plot plot = by_epoch(history, "Accuracy", "accuracy, %");
    add_series(plot, history, [](const Metrics& metrics) {
      return metrics.accuracy.transform([](double share) { return 100 * share; });
    });
    return to_svg(plot);
  }
  // Early epochs can be so far below 0 that they would flatten the rest.
  Plot plot = by_epoch(history, "Share of the variance explained", "R²");
  const plot::Extent shown = add_series(plot, history, [](const Metrics& metrics) {
    return metrics.r2 >= -1 ? metrics.r2 : std::nullopt;
  });
  return shown.empty() ? "" : to_svg(plot);
}

std::string rate_picture(const History& history) {
  const auto [low, high] = std::ranges::minmax(history.epochs, {}, &Epoch::rate);
  if (low.rate == high.rate) return {};
  Plot plot = by_epoch(history, "Learning rate", "rate");
  Series& rates = plot.series.emplace_back();
  for (const Epoch& epoch : history.epochs) {
    rates.x.push_back(static_cast<double>(epoch.number));
    rates.y.push_back(epoch.rate);
  }
  return to_svg(plot);
}

}  // namespace

Section history_section(const History& history) {
  if (history.epochs.empty()) return {"No epoch was finished.", {}};
  return {"Training figures are means over each epoch's batches, with any dropout on.",
          gallery(loss_picture(history) + score_picture(history) + rate_picture(history))};
}

}  // namespace lamina::report
