#pragma once

#include <span>

#include "lamina/sweep.h"

namespace lamina {

/// Fills in both summaries from the fits.
void summarise(Evaluation& evaluation);

/// Puts them in the order that SweepResult::ranking promises.
void rank(std::span<Evaluation> evaluations, Criterion criterion);

}  // namespace lamina
