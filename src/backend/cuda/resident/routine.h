#pragma once

#include <memory>
#include <span>

#include "backend/cuda/context.h"
#include "backend/executor.h"

namespace lamina::cuda {

Fitness assess(const Resident& model, const Card& card);

/// See Executor::lodge. Call it with the context's device current.
std::unique_ptr<Routine> make_resident_routine(const Context& context,
                                               std::span<const Resident> models);

}  // namespace lamina::cuda
