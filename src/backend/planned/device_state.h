#pragma once

#include <memory>
#include <vector>

#include "backend/engine.h"
#include "backend/storage.h"
#include "lamina/model.h"
#include "plan/chain_planner.h"

namespace lamina {

/// What a job keeps on its device from step to step: parameters, optimizer state and totals.
class DeviceState {
 public:
  DeviceState(const Job& job, Storage& storage, const Target& target, Index total_slots);

  [[nodiscard]] const Addresses& addresses() const { return at_; }
  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }

  void set_weights(const Weights& weights);
  [[nodiscard]] Weights weights() const;
  [[nodiscard]] Weights gradients() const;

  [[nodiscard]] OptimizerState optimizer_state() const;
  void set_optimizer_state(const OptimizerState& state);

  /// The model for a fit on the resident path, without its standing and records.
  [[nodiscard]] Resident resident(const ResidentFit& work);
  /// Those that such a fit has kept.
  [[nodiscard]] Weights best_weights() const;

  /// This changes addresses(), so programs must be planned again.
  void set_scaling(const Scaling& features, const Scaling& targets);
  /// How often that has happened.
  [[nodiscard]] Index scalings() const { return scalings_; }
  /// So does this.
  void join(Fellows fellows);
  void set_rate(const RatePlan& plan, Index step);
  void set_cursor(const Cursor& cursor);

  /// Allocates what a part of a step needs, the first time. Call it before planning one.
  void prepare_part(const Request& request);
  void set_dials(const Dials& dials);

  /// Sums one of the two arrays of totals, and clears it.
  Totals take(Totals* slots);

 private:
  template <class T>
  T* allocate(Index count, std::vector<std::shared_ptr<void>>& owner);
  const float* upload(const std::vector<float>& values, std::vector<std::shared_ptr<void>>& owner);
  template <class T>
  std::vector<T> download(const T* source, Index count) const;

  const Job& job_;
  Storage& storage_;
  Index total_slots_;
  Target target_;
  Layout layout_;
  Addresses at_;
  float* best_ = nullptr;
  Index scalings_ = 0;
  std::vector<std::shared_ptr<void>> blocks_;
  std::vector<std::shared_ptr<void>> scaling_blocks_;
};

}  // namespace lamina
