#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/executor.h"
#include "backend/planned/device_state.h"

namespace lamina::cpu {

/// Inference on the calling thread, with no allocation and no lock. It runs the layered path's
/// ops with their temporaries on the stack, and with weights that were transposed beforehand.
class SmallBatches {
 public:
  /// Whether one row is too little work to share among threads.
  static bool suit(const Graph& graph);

  SmallBatches(const Job& job, const Weights& weights, const Scaling& features,
               const Scaling& targets);

  /// Whether waking other threads would cost more than they save.
  [[nodiscard]] bool take(MatrixView features) const {
    return features.memory == Memory::host && features.rows <= most_rows_;
  }
  void run(MatrixView features, Task task, float* outputs) const;

  [[nodiscard]] const std::string& hardware() const { return storage_->capabilities().hardware; }

 private:
  [[nodiscard]] Program plan_for(Task task, Index rows) const;

  const Job& job_;
  std::unique_ptr<Executor> storage_;
  DeviceState state_;
  Index most_rows_ = 0;
  Index rows_at_once_ = 0;
  Program outputs_;
  Program probabilities_;
  std::vector<std::shared_ptr<void>> panels_;  // For each product, in order.
};

}  // namespace lamina::cpu
