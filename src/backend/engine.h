#pragma once

#include <functional>
#include <memory>

#include "base/interface.h"
#include "formulas/course.h"
#include "lamina/data.h"
#include "lamina/device.h"
#include "lamina/model.h"
#include "plan/job.h"
#include "plan/planner.h"

namespace lamina {

/// A data set, wherever an engine finds it best to keep it.
struct HeldData {
  DataView view;
  std::shared_ptr<void> storage = {};
};

/// The seam between the fit loop and a backend: one job on one device.
///
/// It is coarse on purpose. An engine is asked for whole passes and reports only when asked, so it
/// is free to fuse layers, or steps, in any way that computes the same function. Callers have
/// checked all shapes. Calls may return before their work is done, but host memory that they were
/// given may be reused at once.
class Engine : public Interface {
 public:
  /// Hears how many of a pass's batches have been started.
  using Tick = std::function<void(Index batches)>;

  virtual void set_weights(const Weights& weights) = 0;
  virtual void set_scaling(const Scaling& features, const Scaling& targets) = 0;
  [[nodiscard]] virtual Weights weights() = 0;
  /// The last step's. Tensors that are not trained come back empty.
  [[nodiscard]] virtual Weights gradients() = 0;

  /// Readies data that will be passed over many times, in batches of up to `batch_rows`.
  [[nodiscard]] virtual HeldData hold(const DataView& data, Index batch_rows) = 0;

  /// Holds from the next step on, whose number is `step`.
  virtual void set_rate(const RatePlan& plan, Index step) = 0;
  virtual void train(const DataView& data, const Pass& pass, const Tick& tick) = 0;
  /// Over the steps since the last call.
  [[nodiscard]] virtual Totals take_totals() = 0;

  [[nodiscard]] virtual Totals score(const DataView& data) = 0;
  /// For the tasks that give outputs.
  [[nodiscard]] virtual Matrix predict(MatrixView features, Task task) = 0;
};

}  // namespace lamina
