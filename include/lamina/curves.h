#pragma once

// Training and validation scores against one quantity. Curves take a sweep's options, but have no
// winner and no test.

#include <span>
#include <string>
#include <vector>

#include "lamina/export.h"
#include "lamina/sweep.h"

namespace lamina {

struct Curve : Study {
  /// The name of what varies: "rows" in a learning curve. `point.variant[setting]` is its value.
  std::string setting = {};
  std::vector<Evaluation> points = {};
};

/// One variant's scores against the number of training rows. A size up to 1 is a share of the rows
/// that the smallest fold trains on, and a larger one is a count. With none, there are up to six,
/// evenly spread. Each set of rows holds the smaller ones, with its share of every class.
LAMINA_API Curve learning_curve(const Samples& samples, const Variant& variant,
                                const Design& design, const SweepOptions& options = {},
                                std::span<const double> sizes = {});

/// Scores against the one setting of a grid that has alternatives, in their order.
LAMINA_API Curve validation_curve(const Samples& samples, const Grid& grid, const Design& design,
                                  const SweepOptions& options = {});

/// With no more training: a curve for each setting that a sweep varied, with the other settings as
/// the first of its ranking has them.
LAMINA_API std::vector<Curve> validation_curves(const SweepResult& result);

}  // namespace lamina
