#include "plot/scale.h"

#include "base/figures.h"

namespace lamina::plot {
namespace {

/// Multiples of 1, 2 or 5 times a power of ten.
std::vector<Tick> round_values(Extent extent, int most) {
  const double least_step = extent.size() / most;
  const double power = std::pow(10, std::floor(std::log10(least_step)));
  double step = 10 * power;
  for (const double factor : {5, 2, 1}) {
    if (factor * power >= least_step) step = factor * power;
  }
  const double largest = std::max(std::abs(extent.low), std::abs(extent.high));
  const int digits = 1 + static_cast<int>(std::ceil(std::log10(largest / power)));
  std::vector<Tick> ticks;
  for (Index i = std::llround(std::ceil(extent.low / step)); i * step <= extent.high; ++i)
    ticks.push_back({i * step, figure(i * step, std::max(digits, 3))});
  return ticks;
}

}  // namespace

Scale::Scale(const PlotAxis& axis, Extent values, double margin, double from, double to)
    : axis_(axis), from_(from), to_(to) {
  if (!axis.names.empty()) {
    axis_.logarithmic = false;
    reach_ = {-0.5, static_cast<double>(axis.names.size()) - 0.5};
    return;
  }
  reach_ = values.empty() ? Extent{0, 1} : Extent{along(values.low), along(values.high)};
  const double largest = std::max(std::abs(reach_.low), std::abs(reach_.high));
  double more = margin * reach_.size();
  if (reach_.size() <= std::max(1e-9 * largest, 1e-100))
    more = axis.logarithmic || largest < 1e-90 ? 0.5 : largest / 10;
  reach_ = {reach_.low - more, reach_.high + more};
}

double Scale::along(double value) const {
  return axis_.logarithmic ? std::log10(std::max(value, 1e-300)) : value;
}

double Scale::operator()(double value) const {
  return std::lerp(from_, to_, std::clamp((along(value) - reach_.low) / reach_.size(), 0.0, 1.0));
}

std::vector<Tick> Scale::decades(int most) const {
  std::vector<int> factors = {1};
  if (reach_.size() < 4) factors = {1, 3};
  if (reach_.size() < 2.2) factors = {1, 2, 5};
  const auto step = static_cast<int>(std::ceil(reach_.size() / most));
  std::vector<Tick> ticks;
  for (auto power = static_cast<int>(std::floor(reach_.low)); power <= reach_.high; ++power) {
    for (const int factor : factors) {
      const double value = factor * std::pow(10, power);
      if (power % step == 0 && along(value) >= reach_.low && along(value) <= reach_.high)
        ticks.push_back({value, figure(value)});
    }
  }
  return ticks;
}

std::vector<Tick> Scale::numbers(int most) const {
  if (!axis_.logarithmic) return round_values(reach_, most);
  if (reach_.size() >= 1) return decades(most);
  return round_values({std::pow(10, reach_.low), std::pow(10, reach_.high)}, most);
}

std::vector<Tick> Scale::ticks(int most) const {
  if (axis_.names.empty()) {
    std::vector<Tick> all = numbers(most);
    if (axis_.whole)
      std::erase_if(all, [](const Tick& tick) { return tick.value != std::round(tick.value); });
    return all;
  }
  constexpr std::size_t most_names = 24;
  std::vector<Tick> ticks;
  const std::size_t count = axis_.names.size();
  for (std::size_t i = 0; i < count; i += (count + most_names - 1) / most_names)
    ticks.push_back({static_cast<double>(i), axis_.names[i]});
  return ticks;
}

}  // namespace lamina::plot
