#include "diagnosis/activation_shape.h"

#include <algorithm>
#include <cmath>

#include "backend/reference/layers.h"

namespace lamina::diagnostics {

ActivationShape::ActivationShape(Activation activation) {
  constexpr double far = 1e30;
  constexpr double unbounded = 1e12;
  reference::Table x = reference::tabulate(1, 257, [](Index, Index i) { return (i - 128) / 32.0; });
  x.values.front() = -far;
  x.values.back() = far;
  const auto [low, high] = std::ranges::minmax(reference::activate(activation, x).values);
  lowest = low < -unbounded ? -HUGE_VAL : low;
  highest = high > unbounded ? HUGE_VAL : high;
  for (const double slope : reference::slopes(activation, x).values)
    steepest = std::max(steepest, std::abs(slope));
}

bool ActivationShape::is_bounded() const { return std::isfinite(lowest) || std::isfinite(highest); }

bool ActivationShape::is_bounded_both_ways() const { return std::isfinite(highest - lowest); }

}  // namespace lamina::diagnostics
