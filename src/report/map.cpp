// A model's answers all over the plane of two features, with the rows on top.

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/figures.h"
#include "plot/chart.h"
#include "report/answers.h"

namespace lamina::report {
namespace {

constexpr Index most_dots = 600;

/// Cells of equal size that cover some rows, in the units of the model's inputs.
struct Cells {
  Cells(MatrixView features, Index parameters) {
    constexpr double most_work = 1 << 30;
    side = std::clamp<Index>(std::lround(std::sqrt(most_work / (1.0 + parameters))), 16, 200);
    for (Index col = 0; col < 2; ++col) {
      plot::Extent& extent = extents.at(col);
      for (Index row = 0; row < features.rows; ++row) extent.include(features(row, col));
      if (extent.empty()) extent = {0, 0};
      const double margin =
          extent.size() > 0 ? 0.06 * extent.size() : 0.1 * std::abs(extent.low) + 1;
      extent = {extent.low - margin, extent.high + margin};
    }
  }

  /// Where a position, counted in cells, lies along a feature.
  [[nodiscard]] double at(Index col, double position) const {
    return std::lerp(extents.at(col).low, extents.at(col).high, position / side);
  }

  [[nodiscard]] Matrix centres() const {
    Matrix points(side * side, 2);
    for (Index cell = 0; cell < points.rows(); ++cell) {
      const auto [up, across] = std::div(cell, side);
      points(cell, 0) = static_cast<float>(at(0, across + 0.5));
      points(cell, 1) = static_cast<float>(at(1, up + 0.5));
    }
    return points;
  }

  Index side = 0;
  std::array<plot::Extent, 2> extents;
};

/// Colours for classes, or for bands of a target's values.
class Palette {
 public:
  explicit Palette(const Answers& answers) : has_classes_(answers.classes() > 0) {
    if (has_classes_) {
      if (answers.classes() > plot::colour_count) return;  // They share colours.
      for (Index label = 0; label < answers.classes(); ++label)
        legend.push_back({answers.class_name(label), std::string(plot::colour(label))});
      return;
    }
    // Bands hold equal numbers of rows, so that a few large targets do not take all the colours.
    std::vector<double> targets(answers.predictions.rows());
    for (auto [row, target] : std::views::enumerate(targets)) target = answers.actual(row);
    std::erase_if(targets, [](double target) { return std::isnan(target); });
    std::ranges::sort(targets);
    for (std::size_t band = 1; band < ramp.size() && !targets.empty(); ++band) {
      const double edge = targets[band * targets.size() / ramp.size()];
      if (edges_.empty() || edge > edges_.back()) edges_.push_back(edge);
    }
    for (const double edge : edges_) {
      if (legend.empty()) legend.push_back({"< " + figure(edge), std::string(ramp.front())});
      legend.push_back({"≥ " + figure(edge), std::string(colour(edge))});
    }
  }

  /// Empty for NaN.
  [[nodiscard]] std::string_view colour(double value) const {
    if (std::isnan(value)) return {};
    if (has_classes_) return plot::colour(std::lround(value));
    const std::size_t band = std::ranges::upper_bound(edges_, value) - edges_.begin();
    return ramp.at(band == 0 ? 0 : band * (ramp.size() - 1) / edges_.size());
  }

  [[nodiscard]] double opacity() const { return has_classes_ ? 0.22 : 0.6; }

  std::vector<plot::Key> legend;

 private:
  static constexpr std::array<std::string_view, 6> ramp = {"#3b2a70", "#33608d", "#238c8d",
                                                           "#3fb574", "#9fd03a", "#f5d716"};
  bool has_classes_;
  std::vector<double> edges_;
};

/// One path for each colour, in cells, in which neighbours along a line are joined.
std::string regions(const Answers& answers, const Cells& cells, const Palette& palette) {
  const Matrix predictions = answers.predict(cells.centres());
  const auto colour = [&](Index line, Index place) {
    return palette.colour(predictions(line * cells.side + place, 0) + answers.offset(0));
  };
  std::map<std::string_view, std::string> paths;
  for (Index line = 0; line < cells.side; ++line) {
    for (Index first = 0, end = 0; first < cells.side; first = end) {
      while (end < cells.side && colour(line, end) == colour(line, first)) ++end;
      plot::append(paths[colour(line, first)], "M{} {}h{}", first, line, end - first);
    }
  }
  paths.erase(std::string_view());
  std::string markup;
  for (const auto& [stroke, path] : paths)
    plot::append(markup, R"(<path d="{}" stroke="{}"/>)", path, stroke);
  return markup;
}

}  // namespace

std::string map_picture(const Answers& answers, const Model& model) {
  const MatrixView features = answers.rows.features;
  const Cells cells(features, model.parameter_count());
  const Palette palette(answers);
  const auto reach = [&](Index col) {
    return plot::Extent{answers.feature_value(col, cells.extents.at(col).low),
                        answers.feature_value(col, cells.extents.at(col).high)};
  };
  const plot::Extent x = reach(0);
  const plot::Extent y = reach(1);
  plot::Chart chart({answers.classes() > 0
                         ? "Decision boundary"
                         : "Predicted " + answers.target_name(0) + " (shading) and actual (dots)",
                     {answers.feature_name(0)},
                     {answers.feature_name(1)},
                     x,
                     y,
                     palette.legend,
                     0});
  const double cell_width = (chart.x(x.high) - chart.x(x.low)) / cells.side;
  const double cell_height = (chart.y(y.high) - chart.y(y.low)) / cells.side;
  chart.draw(R"svg(<g transform="matrix({:.5f} 0 0 {:.5f} {:.2f} {:.2f})" opacity="{}" )svg"
             R"(stroke-width="1.05" shape-rendering="crispEdges">{}</g>)",
             cell_width, cell_height, chart.x(x.low), chart.y(y.low) + cell_height / 2,
             palette.opacity(), regions(answers, cells, palette));
  chart.draw(R"(<g stroke="#fff" stroke-width=".7">)");
  for (Index row = 0; row < std::min(most_dots, features.rows); ++row) {
    if (std::isnan(features(row, 0) + features(row, 1) + answers.actual(row))) continue;
    chart.draw(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.3" fill="{}"/>)",
               chart.x(answers.feature_value(0, features(row, 0))),
               chart.y(answers.feature_value(1, features(row, 1))),
               palette.colour(answers.actual(row)));
  }
  chart.draw("</g>");
  return chart.svg();
}

}  // namespace lamina::report
