#pragma once

#include <memory>
#include <vector>

#include "backend/executor.h"
#include "lamina/model.h"
#include "plan/planner.h"

namespace lamina {

/// What a job keeps on its device from step to step: parameters, optimizer state and totals.
class DeviceState {
 public:
  DeviceState(const Job& job, Executor& executor);

  [[nodiscard]] const Addresses& addresses() const { return at_; }
  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }

  void set_weights(const Weights& weights);
  [[nodiscard]] Weights weights() const;
  [[nodiscard]] Weights gradients() const;

  /// This changes addresses(), so programs must be planned again.
  void set_scaling(const Scaling& features, const Scaling& targets);
  void set_rate(const RatePlan& plan, Index step);
  void set_cursor(const Cursor& cursor);

  /// Sums one of the two arrays of totals, and clears it.
  Totals take(Totals* slots);

 private:
  template <class T>
  T* allocate(Index count, std::vector<std::shared_ptr<void>>& owner);
  const float* upload(const std::vector<float>& values, std::vector<std::shared_ptr<void>>& owner);
  template <class T>
  std::vector<T> download(const T* source, Index count) const;

  const Job& job_;
  Executor& executor_;
  Target target_;
  Layout layout_;
  Addresses at_;
  std::vector<std::shared_ptr<void>> blocks_;
  std::vector<std::shared_ptr<void>> scaling_blocks_;
};

}  // namespace lamina
