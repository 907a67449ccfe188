#pragma once

// Plots of lines and points, as SVG:
//
//   save_svg({.title = "tanh", .x = {"x"}, .series = {{"value", xs, ys}}}, "tanh.svg");

#include <filesystem>
#include <string>
#include <vector>

#include "lamina/export.h"

namespace lamina {

/// A point that is not finite, or that a logarithmic axis cannot show, is left out, and breaks the
/// line. Any number of points gives a small file: a long line keeps its peaks and troughs, and many
/// loose points are thinned evenly.
struct Series {
  enum class Style { line, dashed, points, line_and_points };

  std::string name = {};  ///< For the legend. Empty: it is not listed.
  std::vector<double> x = {};
  std::vector<double> y = {};
  Style style = Style::line;
  /// Empty, or for each point how far a band reaches above and below it.
  std::vector<double> spread = {};
};

/// A thin line across the plot, at one value of an axis.
struct Guide {
  std::string name;
  double value = 0;
};

struct PlotAxis {
  std::string label = {};
  bool logarithmic = false;
  /// If given, these are written at 0, 1, 2 and so on, in the place of numbers.
  std::vector<std::string> names = {};
  std::vector<Guide> guides = {};
  bool whole = false;  ///< Whether it counts things, and so has no marks at fractions.
};

/// Any text is safe in it, and is shown as it is.
struct Plot {
  std::string title = {};
  PlotAxis x = {};
  PlotAxis y = {};
  std::vector<Series> series = {};
};

/// One <svg> element, good as a file or inside an HTML page.
LAMINA_API std::string to_svg(const Plot& plot);

/// The path holds the whole old file or the whole new one at every moment.
LAMINA_API void save_svg(const Plot& plot, const std::filesystem::path& path);

}  // namespace lamina
