#include "fused.h"

namespace lamina::cuda {

Fitness assess(const FusedStep&, const Card&) { return {"GPUs have no fused path"}; }
Fitness assess(const FusedInference&, const Card&) { return {"GPUs have no fused path"}; }

void enqueue(const FusedStep&, const Queue&) {}
void enqueue(const FusedInference&, const Queue&) {}

}  // namespace lamina::cuda
