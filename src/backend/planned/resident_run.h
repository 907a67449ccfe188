#pragma once

#include "backend/planned/device_state.h"
#include "backend/planned/lodging.h"
#include "plan/chain_planner.h"

namespace lamina {

/// One engine's fit on the resident path.
class ResidentRun final : public Run {
 public:
  ResidentRun(Executor& executor, DeviceState& state, const ResidentFit& work,
              bool stops_each_epoch)
      : state_(state),
        fit_(work),
        stops_each_epoch_(stops_each_epoch),
        lodging_(executor, {state.resident(work)}) {}

  Report advance(const Tick& /*tick*/, bool to_epoch_end) override {
    if (scalings_ != state_.scalings()) lodging_.replace_chain(0, state_.resident(fit_).chain);
    scalings_ = state_.scalings();
    lodging_.run_stretch(to_epoch_end || stops_each_epoch_);
    const Report report = lodging_.report(0);
    // A caller that has the model between epochs may change its frozen tensors too.
    if (stops_each_epoch_ && !report.records.empty() && report.course.is_at_best())
      best_ = state_.weights();
    return report;
  }

  Weights best_weights() override { return stops_each_epoch_ ? best_ : state_.best_weights(); }

 private:
  DeviceState& state_;
  ResidentFit fit_;
  bool stops_each_epoch_;
  Index scalings_ = state_.scalings();
  Lodging lodging_;
  Weights best_;
};

}  // namespace lamina
