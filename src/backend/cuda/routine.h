#pragma once

#include <memory>
#include <span>

#include "backend/cuda/context.h"
#include "backend/executor.h"

namespace lamina::cuda {

/// The ops as a CUDA graph or, where none can be recorded, as plain launches.
std::unique_ptr<Routine> make_routine(const Context& context, std::span<const Op> ops,
                                      Index repeats);

}  // namespace lamina::cuda
