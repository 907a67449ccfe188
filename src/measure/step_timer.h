#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backend/planned/planned_engine.h"
#include "lamina/benchmark.h"

namespace lamina {

/// One model on random resident data, ready to have its steps and their parts timed.
class StepTimer {
 public:
  /// Something to time. `seconds_for(n)` runs it n times, by the device's own clock.
  struct Subject {
    Timing cost;
    std::function<double(Index)> seconds_for;
  };

  StepTimer(const Model& model, const BenchmarkOptions& options);

  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] Ceilings ceilings() {
    return engine_->executor().measure_ceilings(placement_.precision);
  }

  [[nodiscard]] std::string handicap() { return engine_->handicap({Task::train, batch_rows_}); }

  // A subject is good until the next is asked for.
  Subject training_step();
  Subject inference_step();
  [[nodiscard]] std::vector<std::string> part_names(Task task = Task::train);
  Subject part(std::size_t index, Task task = Task::train);

 private:
  MatrixView random_rows(Index cols);
  MatrixView labels(Index classes);
  Subject repeating(std::string name, std::span<const Op> ops, Index repeats);

  Index batch_rows_;
  bool layered_parts_;
  Index batches_;
  Index epochs_ = 0;
  Placement placement_;
  std::unique_ptr<PlannedEngine> engine_;
  std::vector<std::shared_ptr<void>> storage_;
  DataView data_;
};

}  // namespace lamina
