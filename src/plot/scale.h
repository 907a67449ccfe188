#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "lamina/plot.h"

namespace lamina::plot {

/// The least and the greatest of some values. Empty until it includes one.
struct Extent {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  [[nodiscard]] bool empty() const { return low > high; }
  [[nodiscard]] double size() const { return high - low; }

  /// A value that is not finite changes nothing.
  void include(double value) {
    if (!std::isfinite(value)) return;
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

/// Whether a value has a place on the axis.
inline bool can_show(const PlotAxis& axis, double value) {
  return std::abs(value) <= 1e300 && (!axis.logarithmic || value >= 1e-300);
}

struct Tick {
  double value;
  std::string text;
};

/// Maps an axis's values to pixels.
class Scale {
 public:
  Scale() = default;
  /// `values`, and the share `margin` of them more at each end, reach from pixel `from` to `to`.
  Scale(const PlotAxis& axis, Extent values, double margin, double from, double to);

  /// What lies beyond an end is put at that end.
  [[nodiscard]] double operator()(double value) const;
  /// Round values, or the axis's names; no more than about `most` of them.
  [[nodiscard]] std::vector<Tick> ticks(int most) const;

 private:
  [[nodiscard]] double along(double value) const;
  [[nodiscard]] std::vector<Tick> decades(int most) const;
  [[nodiscard]] std::vector<Tick> numbers(int most) const;

  PlotAxis axis_;
  Extent reach_;  // In powers of ten on a logarithmic axis.
  double from_ = 0;
  double to_ = 0;
};

}  // namespace lamina::plot
