#include <algorithm>
#include <ranges>

#include "base/arithmetic.h"
#include "base/figures.h"
#include "diagnosis/rules.h"
#include "plot/chart.h"
#include "report/sections.h"

namespace lamina::report {
namespace {

using plot::append;

std::string name_of(const LayerFigures& layer) {
  return fmt::format("{}: {}", layer.position, diagnostics::layer_name(layer.layer));
}

/// Evenly spread from the first to the last, if there are too many to show.
std::vector<LayerFigures> some_of(std::span<const LayerFigures> layers) {
  constexpr Index most = 48;
  const Index count = std::ssize(layers);
  if (count <= most) return {layers.begin(), layers.end()};
  return std::views::iota(Index{0}, most) |
         std::views::transform([&](Index i) { return layers[i * (count - 1) / (most - 1)]; }) |
         std::ranges::to<std::vector>();
}

std::string outputs_picture(std::span<const LayerFigures> layers) {
  plot::ChartLayout layout = {"Outputs of each layer", {"layer"}, {"value"}, {}, {}};
  layout.legend = {{"activation", std::string(plot::colour(2))},
                   {"other layer", std::string(plot::colour(0))}};
  for (const LayerFigures& layer : layers) {
    layout.x.names.push_back(name_of(layer));
    for (const double value : layer.percentiles) layout.y_values.include(value);
  }
  plot::Chart chart(std::move(layout));
  const double half = std::min(16.0, 0.3 * (chart.x(0.5) - chart.x(-0.5)));
  for (const auto& [place, layer] : std::views::enumerate(layers)) {
    if (std::isnan(layer.percentiles.front())) continue;
    const auto y = [&](std::size_t i) { return chart.y(layer.percentiles.at(i)); };
    const double x = chart.x(static_cast<double>(place));
    chart.draw(R"(<g stroke="{0}" fill="{0}" fill-opacity=".25"><path d="M{1:.1f} {2:.1f}V{3:.1f})"
               R"(M{1:.1f} {5:.1f}V{6:.1f}M{7:.1f} {3:.1f}H{8:.1f}V{5:.1f}H{7:.1f}Z"/>)"
               R"(<path d="M{7:.1f} {4:.1f}H{8:.1f}" stroke-width="2.5"/></g>)",
               plot::colour(std::holds_alternative<Activation>(layer.layer) ? 2 : 0), x, y(0), y(1),
               y(2), y(3), y(4), x - half, x + half);
  }
  return chart.svg();
}

std::string norms_picture(std::span<const LayerFigures> all) {
  Plot plot = {"Gradients and weights", {"layer"}, {"L2 norm", true}};
  plot.series = {{.name = "gradient", .style = Series::Style::line_and_points},
                 {.name = "weights", .style = Series::Style::line_and_points}};
  const auto is_linear = [](const LayerFigures& layer) {
    return std::holds_alternative<Linear>(layer.layer);
  };
  for (const LayerFigures& layer :
       some_of(all | std::views::filter(is_linear) | std::ranges::to<std::vector>())) {
    for (auto [series, norm] :
         std::views::zip(plot.series, std::array{layer.gradient_norm, layer.weight_norm})) {
      series.x.push_back(static_cast<double>(plot.x.names.size()));
      series.y.push_back(norm.value_or(NAN));
    }
    plot.x.names.push_back(name_of(layer));
  }
  return plot.x.names.empty() ? "" : to_svg(plot);
}

std::string figures_table(std::span<const LayerFigures> layers) {
  const auto norm = [](std::optional<double> value) { return value ? figure(*value) : ""; };
  const auto share = [](std::optional<double> value) { return value ? percent(*value) : ""; };
  std::string rows;
  for (const LayerFigures& layer : layers) {
    append(rows, R"(<tr><td class="text">{}</td>)", name_of(layer));
    for (const std::string& cell :
         {grouped(layer.width), figure(layer.mean), figure(layer.deviation), share(layer.dead),
          share(layer.saturated), norm(layer.weight_norm), norm(layer.gradient_norm)})
      append(rows, "<td>{}</td>", cell);
    rows += "</tr>\n";
  }
  return table(R"(<th class="text">Layer</th><th>Width</th><th>Mean</th><th>Deviation</th>)"
               "<th>Dead</th><th>Saturated</th><th>Weights' norm</th><th>Gradient's norm</th>",
               rows);
}

}  // namespace

Section layers_section(std::span<const LayerFigures> layers) {
  if (layers.empty()) return {};
  const std::vector<LayerFigures> shown = some_of(layers);
  std::string note =
      "On a sample of the training rows. A box holds the middle half of a layer's outputs, and its "
      "whiskers nine tenths. A gradient of 0 has no place on the plot.";
  if (shown.size() < layers.size())
    note += fmt::format(" {} of {} are shown.", shown.size(), counted(std::ssize(layers), "layer"));
  return {note, gallery(outputs_picture(shown) + norms_picture(layers)) + figures_table(shown)};
}

}  // namespace lamina::report
