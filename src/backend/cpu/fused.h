#pragma once

// The fused path on the CPU: each worker takes its share of a batch through the chain, a tile at a
// time. Workers call run() as they call any kernel, with this much scratch each.

#include "backend/cpu/team.h"
#include "backend/fitness.h"
#include "plan/ops.h"

namespace lamina::cpu {

/// From about this many multiply-adds on, a step gains more from threads than their meetings cost.
inline constexpr Index products_worth_sharing = 1'000'000;

Fitness assess(const FusedBatch& batch, bool training, int threads);
int workers_for(const FusedBatch& batch, bool training, int threads);
Index scratch_floats(const FusedBatch& batch, bool training, int workers);

void run(const FusedStep& op, const Worker& worker);
void run(const FusedInference& op, const Worker& worker);

}  // namespace lamina::cpu
