#pragma once

#include "lamina/layers.h"

namespace lamina::diagnostics {

/// What a rule needs to know of an activation. It is read off the reference's values and slopes, so
/// a new activation needs nothing here.
struct ActivationShape {
  explicit ActivationShape(Activation activation);

  // Infinite where there is no bound.
  double lowest = 0;
  double highest = 0;
  double steepest = 0;

  [[nodiscard]] bool is_bounded() const;
  [[nodiscard]] bool is_bounded_both_ways() const;
};

}  // namespace lamina::diagnostics
