#include "lamina/plot.h"

#include <ranges>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "io/atomic_file.h"
#include "plot/chart.h"

namespace lamina {
namespace {

using plot::append;
using plot::can_show;
using plot::Chart;

/// Positions in a series: of its points that can be shown, or of a stretch of them with no break.
using Points = std::vector<Index>;

Points shown_points(const Plot& plot, const Series& series) {
  require(series.x.size() == series.y.size(), "series '{}' has {} values of x but {} of y",
          series.name, series.x.size(), series.y.size());
  require(series.spread.empty() || series.spread.size() == series.y.size(),
          "series '{}' has {} points but {} spreads", series.name, series.y.size(),
          series.spread.size());
  return std::views::iota(Index{0}, std::ssize(series.x)) | std::views::filter([&](Index i) {
           return can_show(plot.x, series.x[i]) && can_show(plot.y, series.y[i]);
         }) |
         std::ranges::to<Points>();
}

double spread_at(const Series& series, Index i) {
  return series.spread.empty() || !std::isfinite(series.spread[i]) ? 0 : series.spread[i];
}

/// The ends, and between them the lowest and the highest point of each of some hundred groups. On a
/// logarithmic axis the first groups are smaller, as they have more room.
Points outline(const Series& series, const Points& points, bool logarithmic) {
  constexpr Index groups = 400;
  const Index count = std::ssize(points);
  if (count <= 2 * groups) return points;
  Points kept = {points.front(), points.back()};
  for (Index first = 0; first < count;) {
    const Index size = logarithmic ? 1 + first / 32 : ceil_div(count, groups);
    const auto [low, high] =
        std::ranges::minmax(points | std::views::drop(first) | std::views::take(size), {},
                            [&](Index i) { return series.y[i]; });
    kept.insert(kept.end(), {low, high});
    first += size;
  }
  std::ranges::sort(kept);
  kept.erase(std::ranges::unique(kept).begin(), kept.end());
  return kept;
}

void draw_band(Chart& chart, const Series& series, const Points& points, std::string_view colour) {
  std::string corners;
  const auto edge = [&](auto&& along, double side) {
    for (const Index i : along) {
      append(corners, "{:.1f},{:.1f} ", chart.x(series.x[i]),
             chart.y(series.y[i] + side * spread_at(series, i)));
    }
  };
  edge(points, 1);
  edge(points | std::views::reverse, -1);
  chart.draw(R"(<polygon points="{}" fill="{}" opacity=".15"/>)", corners, colour);
}

void draw_line(Chart& chart, const Series& series, const Points& all, const Points& kept,
               std::string_view colour) {
  // Points are all there between two, if they are as far apart in `all` as in the series.
  const auto gaps_before = [&](Index i) {
    return i - (std::ranges::lower_bound(all, i) - all.begin());
  };
  const auto joined = [&](Index a, Index b) { return gaps_before(a) == gaps_before(b); };
  std::string path;
  for (const auto stretch : kept | std::views::chunk_by(joined)) {
    const auto points = std::ranges::to<Points>(stretch);
    if (!series.spread.empty()) draw_band(chart, series, points, colour);
    for (const Index i : points) {
      append(path, "{}{:.1f} {:.1f}", i == points.front() ? 'M' : 'L', chart.x(series.x[i]),
             chart.y(series.y[i]));
    }
    if (points.size() == 1) path += "m-2 0a2 2 0 1 0 0-.1";
  }
  chart.draw(R"(<path d="{}" {}/>)", path, plot::stroke(colour, series.style));
}

void draw_points(Chart& chart, const Series& series, const Points& points,
                 std::string_view colour) {
  constexpr Index most = 2000;
  const bool many = points.size() > 60;
  chart.draw(R"(<g fill="{}" fill-opacity="{}">)", colour, many ? 0.55 : 1);
  for (const Index i : points | std::views::stride(ceil_div(std::ssize(points), most))) {
    const double x = chart.x(series.x[i]);
    if (const double spread = spread_at(series, i);
        spread != 0 && series.style == Series::Style::points) {
      chart.draw(R"(<path d="M{:.1f} {:.1f}V{:.1f}" stroke="{}"/>)", x,
                 chart.y(series.y[i] - spread), chart.y(series.y[i] + spread), colour);
    }
    chart.draw(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"/>)", x, chart.y(series.y[i]),
               many ? 2.3 : 3.5);
  }
  chart.draw("</g>");
}

}  // namespace

std::string to_svg(const Plot& plot) {
  plot::ChartLayout layout = {plot.title, plot.x, plot.y, {}, {}};
  std::vector<Points> shown;
  for (const auto& [number, series] : std::views::enumerate(plot.series)) {
    for (const Index i : shown.emplace_back(shown_points(plot, series))) {
      layout.x_values.include(series.x[i]);
      for (const double side : {-1, 0, 1}) {
        const double y = series.y[i] + side * spread_at(series, i);
        if (can_show(plot.y, y)) layout.y_values.include(y);
      }
    }
    if (!series.name.empty())
      layout.legend.push_back({series.name, std::string(plot::colour(number)), series.style});
  }

  Chart chart(std::move(layout));
  for (const auto& [number, series] : std::views::enumerate(plot.series)) {
    using enum Series::Style;
    const Points& all = shown[number];
    if (all.empty()) continue;
    if (series.style != points)
      draw_line(chart, series, all, outline(series, all, plot.x.logarithmic), plot::colour(number));
    if (series.style == points || series.style == line_and_points)
      draw_points(chart, series, all, plot::colour(number));
  }
  return chart.svg();
}

void save_svg(const Plot& plot, const std::filesystem::path& path) {
  io::write_atomically(path, to_svg(plot));
}

}  // namespace lamina
