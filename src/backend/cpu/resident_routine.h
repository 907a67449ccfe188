#pragma once

#include <memory>
#include <span>

#include "backend/cpu/shared_scratch.h"
#include "backend/cpu/team.h"
#include "backend/executor.h"

namespace lamina::cpu {

Fitness assess(const Resident& model, int threads);

/// See Executor::lodge. Each thread takes one model after another, until the stretch's time is up.
std::unique_ptr<Routine> make_resident_routine(std::span<const Resident> models, int threads,
                                               Team& team, SharedScratch& scratch);

}  // namespace lamina::cpu
