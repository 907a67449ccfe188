#pragma once

#include "backend/fitness.h"
#include "kernels.h"

namespace lamina::cuda {

Fitness assess(const FusedStep& op, const Card& card);
Fitness assess(const FusedInference& op, const Card& card);

void enqueue(const FusedStep& op, const Queue& queue);
void enqueue(const FusedInference& op, const Queue& queue);

}  // namespace lamina::cuda
