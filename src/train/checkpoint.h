#pragma once

// The checkpoint file; docs/file-format.md gives its layout.

#include <filesystem>
#include <vector>

#include "backend/engine.h"
#include "lamina/metrics.h"

namespace lamina {

/// A fit at the end of an epoch.
struct Checkpoint {
  Weights weights;
  Weights best;  ///< Only with patience.
  OptimizerState optimizer;
  Course course;
  Index epochs_before = 0;  ///< Of the trainer's earlier fits.
  std::vector<Epoch> epochs;
};

void save_checkpoint(const std::filesystem::path& path, const Job& job, const Settings& settings,
                     const Checkpoint& checkpoint);

/// Refuses a file with other settings. Of the course and the clock, the file holds only what
/// changes as a fit runs; the rest comes from `start` and `plan`.
Checkpoint load_checkpoint(const std::filesystem::path& path, const Job& job,
                           const Settings& settings, const Course& start, const RatePlan& plan);

}  // namespace lamina
