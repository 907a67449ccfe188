#include "plot/chart.h"

#include <array>
#include <ranges>

namespace lamina::plot {
namespace {

constexpr double width = 560;
constexpr double height = 380;
constexpr double right = width - 20;
constexpr double letter = 6.6;  // About how wide one is.
constexpr double line_height = 18;
constexpr Index longest_name = 26;

double width_of(std::span<const Tick> ticks) {
  Index longest = 0;
  for (const Tick& tick : ticks) longest = std::max(longest, shown_length(tick.text, longest_name));
  return letter * static_cast<double>(longest);
}

}  // namespace

std::string_view colour(Index series) {
  constexpr std::array<std::string_view, colour_count> colours = {
      "#1f6fb5", "#e07b00", "#0f9b74", "#c8559b", "#56b4e9", "#b9391c",
      "#b5a000", "#6f4fc1", "#64748b", "#7a5230", "#6aa51f", "#1e293b"};
  return colours.at(series % std::ssize(colours));
}

std::string stroke(std::string_view colour, Series::Style style) {
  return fmt::format(R"(fill="none" stroke="{}" stroke-width="1.8" stroke-linejoin="round"{})",
                     colour, style == Series::Style::dashed ? R"( stroke-dasharray="6 4")" : "");
}

Chart::Chart(ChartLayout layout) : layout_(std::move(layout)) {
  const auto scale = [&](const PlotAxis& axis, Extent values, double from, double to) {
    for (const Guide& guide : axis.guides) {
      if (can_show(axis, guide.value)) values.include(guide.value);
    }
    return Scale(axis, values, layout_.margin, from, to);
  };
  // The ticks say how much room the axes need, and do not depend on it.
  const std::vector<Tick> up = scale(layout_.y, layout_.y_values, 0, 1).ticks(7);
  const std::vector<Tick> across = scale(layout_.x, layout_.x_values, 0, 1).ticks(7);
  left_ = 40 + width_of(up);
  const bool slants = (width_of(across) + 4) * static_cast<double>(across.size()) > right - left_;
  if (slants) left_ = std::max(left_, 0.8 * width_of(std::span(across).first(1)));
  bottom_ = height - 48 - (slants ? 0.6 * width_of(across) : 0);
  draw_legend();
  x_ = scale(layout_.x, layout_.x_values, left_, right);
  y_ = scale(layout_.y, layout_.y_values, bottom_, top_);
  draw_axes(across, up, slants);
}

void Chart::draw_legend() {
  constexpr std::size_t most_keys = 12;
  constexpr Index longest_key = 40;
  constexpr double first_x = 14;
  top_ = layout_.title.empty() ? 16 : 42;
  if (layout_.legend.empty()) return;
  double at = first_x;
  const auto place = [&](Index letters) {
    const double room = 36 + letter * static_cast<double>(letters);
    if (at + room > width) {
      at = first_x;
      top_ += line_height;
    }
    return std::exchange(at, at + room);
  };
  for (const Key& key : layout_.legend | std::views::take(most_keys)) {
    const double from = place(shown_length(key.name, longest_key));
    if (key.style == Series::Style::points) {
      draw(R"(<circle cx="{:.1f}" cy="{}" r="5" fill="{}"/>)", from + 12, top_, key.colour);
    } else {
      draw(R"(<path d="M{:.1f} {}h18" {}/>)", from, top_, stroke(key.colour, key.style));
    }
    draw(R"(<text x="{:.1f}" y="{}">{}</text>)", from + 23, top_ + 4,
         escaped(key.name, longest_key));
  }
  if (layout_.legend.size() > most_keys) {
    const double from = place(longest_name);
    draw(R"(<text x="{:.1f}" y="{}">and {} more</text>)", from, top_ + 4,
         layout_.legend.size() - most_keys);
  }
  top_ += line_height;
}

void Chart::draw_axes(std::span<const Tick> across, std::span<const Tick> up, bool slants) {
  constexpr std::string_view grid = R"(stroke="#e8ecf1")";
  for (const Tick& tick : up) {
    const double at = y(tick.value);
    draw(
        R"(<path d="M{:.1f} {:.1f}H{}" {}/><text x="{:.1f}" y="{:.1f}" text-anchor="end">{}</text>)",
        left_, at, right, grid, left_ - 7, at + 4, escaped(tick.text, longest_name));
  }
  for (const Tick& tick : across) {
    const double at = x(tick.value);
    if (layout_.x.names.empty())
      draw(R"(<path d="M{:.1f} {}V{:.1f}" {}/>)", at, top_, bottom_, grid);
    draw(
        R"svg(<text transform="translate({:.1f} {:.1f}) rotate({})" text-anchor="{}">{}</text>)svg",
        at, bottom_ + (slants ? 13 : 17), slants ? -35 : 0, slants ? "end" : "middle",
        escaped(tick.text, longest_name));
  }
  const auto label = [](const PlotAxis& axis) {
    return escaped(axis.label, 44) + (axis.logarithmic && axis.names.empty() ? " (log scale)" : "");
  };
  draw(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", (left_ + right) / 2,
       height - 10, label(layout_.x));
  draw(R"svg(<text transform="translate(20 {:.1f}) rotate(-90)" text-anchor="middle">{}</text>)svg",
       (top_ + bottom_) / 2, label(layout_.y));
}

std::string Chart::guides() const {
  constexpr std::string_view line = R"(stroke="#64748b" stroke-dasharray="2 3")";
  constexpr std::string_view halo =
      R"(font-size="11" stroke="#fff" stroke-width="3" paint-order="stroke")";
  std::string markup;
  for (const Guide& guide : layout_.y.guides) {
    if (!can_show(layout_.y, guide.value)) continue;
    const double at = y(guide.value);
    append(markup, R"(<path d="M{:.1f} {:.1f}H{}" {}/>)", left_, at, right, line);
    append(markup, R"(<text x="{}" y="{:.1f}" text-anchor="end" {}>{}</text>)", right - 5,
           at < top_ + line_height ? at + 13 : at - 5, halo, escaped(guide.name, 40));
  }
  for (const Guide& guide : layout_.x.guides) {
    if (!can_show(layout_.x, guide.value)) continue;
    const double at = x(guide.value);
    const bool leftwards = at > (left_ + right) / 2;
    append(markup, R"(<path d="M{:.1f} {}V{:.1f}" {}/>)", at, top_, bottom_, line);
    append(markup, R"(<text x="{:.1f}" y="{}" text-anchor="{}" {}>{}</text>)",
           at + (leftwards ? -5 : 5), top_ + 46, leftwards ? "end" : "start", halo,
           escaped(guide.name, 40));
  }
  return markup;
}

std::string Chart::svg() const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" height="{1}" )"
      R"(role="img" aria-label="{2}" font-family="system-ui,sans-serif" font-size="12" )"
      R"(fill="#475569"><rect width="{0}" height="{1}" fill="#fff"/>)"
      R"(<text x="14" y="23" font-size="14" font-weight="600" fill="#0f172a">{2}</text>{3}{4})"
      R"(<path d="M{5:.1f} {6}V{7:.1f}H{8}" fill="none" stroke="#94a3b8"/></svg>)"
      "\n",
      width, height, escaped(layout_.title, 66), marks_, guides(), left_, top_, bottom_, right);
}

}  // namespace lamina::plot
