#pragma once

#include <memory>

#include "lamina/device.h"
#include "plan/ops.h"
#include "ranks/ranks.h"

namespace lamina {

/// Through the communicator between CPUs, and through NCCL between GPUs. Every rank must call it,
/// with a settled device of one kind.
std::unique_ptr<Interconnect> connect(const Ranks& ranks, const Device& device);

}  // namespace lamina
