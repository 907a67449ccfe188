#pragma once

#include <functional>
#include <span>
#include <vector>

#include "train/candidate_fit.h"

namespace lamina {

/// Trains the listed candidates of a call on one of the GPUs, counted from 0.
using TrainOnGpu =
    std::function<void(FitAllCall&, std::span<const std::size_t> listed, std::size_t gpu)>;

/// Deals the candidates out by their costs, and drives each GPU from a thread of its own. The
/// call's callbacks stay on the caller's thread.
void train_on_gpus(FitAllCall& call, std::span<const double> costs, std::size_t gpus,
                   const TrainOnGpu& train);

}  // namespace lamina
