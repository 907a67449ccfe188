#pragma once

#include <deque>

#include "ranks/ranks.h"
#include "sweep/entrant.h"

namespace lamina {

/// Gives every rank the results of all, as one process that had trained every model would have
/// them.
void pool_results(const Ranks& ranks, std::deque<Entrant>& entrants, Study& study);

}  // namespace lamina
