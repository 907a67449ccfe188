#pragma once

#include "backend/seat.h"
#include "lamina/fit_all.h"

namespace lamina {

/// For one of several ranks, which takes only its own share of the machine's GPUs.
std::vector<FitResult> fit_all_at(const Seat& seat, std::span<Candidate> candidates,
                                  const DataView& data, const FitAllOptions& options);

}  // namespace lamina
