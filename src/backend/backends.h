#pragma once

#include <memory>

#include "backend/engine.h"
#include "backend/executor.h"
#include "backend/seat.h"
#include "lamina/device.h"

namespace lamina {

/// What Device::automatic decides by.
struct Demand {
  double flops = 0;  ///< Of the whole job, as far as it is known.
  MatrixView data = {};
  double steps = 0;  ///< How many of them must follow each other.
  Seat seat = {};
  bool needs_own_gpu = false;  ///< As it does to train with other ranks.
};

struct OpenEngine {
  std::unique_ptr<Engine> engine;
  Placement placement;
};

struct OpenExecutor {
  std::unique_ptr<Executor> executor;
  Placement placement;
};

/// Refuses data in memory that the device cannot read.
void require_reach(const Device& device, MatrixView data);

/// The GPU that is named or else, of those that it sees, the ones that fall to a process's seat.
std::vector<int> gpus_for(const Device& device, const Seat& seat);

/// Settles an automatic device, and refuses a device that is absent or lacks the precision.
OpenExecutor open_executor(const Device& device, Precision precision, const Demand& demand);

/// Refuses what the reference lacks.
Placement place_on_reference(Precision precision, Path path);

/// Opens an executor for a whole job, or else the reference.
OpenEngine open_engine(const Job& job, const Device& device, const Demand& demand);

}  // namespace lamina
