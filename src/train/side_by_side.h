#pragma once

#include <span>

#include "train/candidate_fit.h"

namespace lamina {

/// A candidate that trains on an engine of its own.
struct SoloCandidate {
  std::size_t candidate = 0;
  double step_flops = 0;
};

/// Trains several at a time on one device, which is not an automatic one. `done` models have been
/// trained before.
void train_side_by_side(FitAllCall& call, std::span<const SoloCandidate> solos,
                        const Device& device, Index done);

}  // namespace lamina
