#pragma once

#include <functional>

#include "lamina/export.h"
#include "lamina/sweep.h"

namespace lamina {

/// Trains one design on all the samples, just as a sweep trains its winner: it sets aside the rows
/// to stop by, and learns the schema or the scaling from the others.
///
///   const Winner trained = fit_samples(table, [](auto& fit) { return default_candidate(fit); });
LAMINA_API Winner fit_samples(const Samples& samples, const Design& design,
                              const Conditions& conditions = {},
                              std::function<bool()> should_stop = {});

}  // namespace lamina
