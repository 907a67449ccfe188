#pragma once

#include <functional>
#include <span>
#include <vector>

#include "train/candidate_fit.h"

namespace lamina {

/// Trains the listed candidates of a call on one GPU.
using TrainOnGpu = std::function<void(FitAllCall&, std::span<const std::size_t> listed, int gpu)>;

/// Deals the candidates out by their costs, and drives each GPU from a thread of its own. The
/// call's callbacks stay on the caller's thread.
void train_on_gpus(FitAllCall& call, std::span<const double> costs, std::span<const int> gpus,
                   const TrainOnGpu& train);

}  // namespace lamina
