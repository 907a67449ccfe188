#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plot/markup.h"
#include "plot/scale.h"

namespace lamina::plot {

inline constexpr Index colour_count = 12;

/// The colours of series, in turn. The first seven stay apart for readers who are colour-blind.
std::string_view colour(Index series);

/// An entry of a legend.
struct Key {
  std::string name;
  std::string colour;
  Series::Style style = Series::Style::points;
};

struct ChartLayout {
  std::string title;
  PlotAxis x;
  PlotAxis y;
  Extent x_values;
  Extent y_values;
  std::vector<Key> legend = {};
  double margin = 0.04;  ///< Around the values, as a share of them.
};

/// An SVG picture with a title, a legend and two axes. Marks are drawn into it, in pixels.
class Chart {
 public:
  explicit Chart(ChartLayout layout);

  [[nodiscard]] double x(double value) const { return x_(value); }
  [[nodiscard]] double y(double value) const { return y_(value); }

  template <class... Args>
  void draw(fmt::format_string<Args...> format, Args&&... args) {
    append(marks_, format, std::forward<Args>(args)...);
  }

  [[nodiscard]] std::string svg() const;

 private:
  void draw_legend();
  void draw_axes(std::span<const Tick> across, std::span<const Tick> up, bool slants);
  [[nodiscard]] std::string guides() const;

  ChartLayout layout_;
  double left_ = 0;
  double top_ = 0;
  double bottom_ = 0;
  Scale x_;
  Scale y_;
  std::string marks_;
};

/// The attributes of a line in that style.
std::string stroke(std::string_view colour, Series::Style style);

}  // namespace lamina::plot
