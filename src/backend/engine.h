#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/interface.h"
#include "formulas/course.h"
#include "lamina/data.h"
#include "lamina/device.h"
#include "lamina/matrix.h"
#include "lamina/model.h"
#include "plan/job.h"
#include "plan/planner.h"
#include "ranks/ranks.h"

namespace lamina {

/// A data set, wherever an engine finds it best to keep it.
struct HeldData {
  DataView view;
  std::shared_ptr<void> storage = {};
};

/// A path, and why the work is on no later one; see Placement.
struct Route {
  Path path = Path::layered;
  std::string reason = {};
};

/// A whole fit, as an engine is asked for it. The data has been held.
struct Itinerary {
  Course course;  ///< At the start of an epoch, which need not be the first.
  RatePlan plan;
  DataView train;
  std::optional<DataView> validation;
  bool stops_each_epoch = false;  ///< Whether the caller wants the model between epochs.
  Ranks ranks = {};               ///< Those that the engine has joined.

  [[nodiscard]] Index step() const { return plan.first_step + course.epoch * course.pass.batches; }
};

/// What updates depend on, beside the weights. Tensors that have no such moment are empty.
struct OptimizerState {
  Weights first;
  Weights second;
  Clock clock = {{}, false};
};

/// What has happened in a fit since the last report.
struct Report {
  std::span<const EpochRecord> records;
  const Course& course;  ///< As it stands after them.
  Index batch = 0;       ///< How many of the next epoch's are done.
};

/// Hears how many of a pass's batches have been started.
using Tick = std::function<void(Index batches)>;

/// A fit under way. It must not outlive its engine.
class Run : public Interface {
 public:
  /// Goes on for an epoch, or for a stretch of time. The report is good until the next call.
  /// With `to_epoch_end`, it goes no further than that.
  virtual Report advance(const Tick& tick, bool to_epoch_end) = 0;
  /// Those of the best epoch, if this run has had one.
  [[nodiscard]] virtual Weights best_weights() = 0;

  Route route;
};

/// What becomes of the gradients of one part of a step.
struct Harvest {
  bool adds = false;  ///< Whether the parameters' are added to earlier parts', or replace them.
  MatrixSpan input_gradient = {};  ///< Empty if it is not wanted.
};

/// The seam between the fit loop and a backend: one job on one device.
///
/// It is coarse on purpose. An engine is asked for whole passes and reports only when asked, so it
/// is free to fuse layers, or steps, in any way that computes the same function. Callers have
/// checked all shapes. Calls may return before their work is done, but host memory that they were
/// given may be reused at once.
class Engine : public Interface {
 public:
  virtual void set_weights(const Weights& weights) = 0;
  virtual void set_scaling(const Scaling& features, const Scaling& targets) = 0;
  [[nodiscard]] virtual Weights weights() = 0;
  /// The last step's, or its parts' so far. Tensors that are not trained come back empty.
  [[nodiscard]] virtual Weights gradients() = 0;

  // For checkpoints. An engine that has none refuses them.
  [[nodiscard]] virtual OptimizerState optimizer_state() = 0;
  virtual void set_optimizer_state(const OptimizerState& state) = 0;

  /// From now on, the engines of all these ranks share each batch that `train` is given, and must
  /// all be given the same. Totals stay each one's own. An engine that cannot do so refuses.
  virtual void join(const Ranks& ranks, const Device& device) = 0;

  /// Readies data that will be passed over many times, in batches of up to `batch_rows`.
  [[nodiscard]] virtual HeldData hold(const DataView& data, Index batch_rows) = 0;

  /// The way that one kind of batch takes. Throws where the job names a path that cannot take it.
  [[nodiscard]] virtual Route route(const Request& /*request*/) const { return {}; }

  /// Unless an engine knows better, a fit goes an epoch at a time through the calls below.
  [[nodiscard]] virtual std::unique_ptr<Run> start(const Itinerary& itinerary);

  /// Holds from the next step on, whose number is `step`.
  virtual void set_rate(const RatePlan& plan, Index step) = 0;
  virtual void train(const DataView& data, const Pass& pass, const Tick& tick) = 0;
  /// Over the steps since the last call.
  [[nodiscard]] virtual Totals take_totals() = 0;

  [[nodiscard]] virtual Totals score(const DataView& data) = 0;
  /// For Task::outputs and Task::probabilities.
  virtual void predict(MatrixView features, Task task, MatrixSpan result) = 0;

  // A step in parts; see Task. `draw` stands for the step in the dropout masks.

  /// `outputs` may be empty.
  virtual void forward(MatrixView features, Index draw, MatrixSpan outputs) = 0;
  /// For the last forward pass. Since then, the engine must only have predicted and scored.
  virtual void backward(MatrixView output_gradient, const Harvest& harvest) = 0;
  virtual void accumulate(const DataView& batch, double share, Index draw,
                          const Harvest& harvest) = 0;
  virtual void update() = 0;

  // Only for device memory, so an engine that reads none is never asked.
  virtual void read_tensor(std::size_t /*tensor*/, MatrixSpan /*values*/) {}
  virtual void write_tensor(std::size_t /*tensor*/, MatrixView /*values*/) {}
};

}  // namespace lamina
