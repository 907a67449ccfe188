#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "backend/backends.h"
#include "lamina/metrics.h"
#include "model/model_state.h"

namespace lamina {

/// A job's engine, opened at first use and kept in step with the model.
class Session {
 public:
  Session(std::shared_ptr<ModelState> model, Job job, Device device, Ranks ranks = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] ModelState& model() const { return *model_; }
  [[nodiscard]] const std::optional<Placement>& placement() const { return placement_; }
  [[nodiscard]] const Ranks& ranks() const { return ranks_; }

  /// Opens a device that was named, so that its absence is reported at once.
  void open_if_named();

  /// What `passes` forward passes over some rows of `features` ask of a device.
  [[nodiscard]] Demand demand(MatrixView features, Index rows, double passes, double steps) const;
  /// The engine, holding the model's newest weights. If this call opens it, the demand places it.
  Engine& engine(const Demand& demand = {});
  Engine& engine(MatrixView features) { return engine(demand(features, features.rows, 1, 0)); }

  /// The same for a call that also writes `result`, which may be empty.
  Engine& engine(Demand demand, MatrixView result);

  /// Moves an open engine from a GPU that was not named to the CPU, unless all ranks can use
  /// theirs.
  void settle_device();
  /// Whether the open engine has taken weights from the model since the last `join`.
  [[nodiscard]] bool is_out_of_step();
  /// Has the open engine train with the other ranks, which must have agreed on the model.
  void join();

  /// Refuses a model whose scaling does not suit the loss.
  void check_scaling() const;
  /// Puts a path in the placement of the open engine.
  void take(Route route);

  /// The time that open_if_named spent on the device, for the first fit to count.
  double take_startup_seconds() { return std::exchange(startup_seconds_, 0); }

  /// Says that the engine's weights are now newer than the model's.
  void weights_changed();

  /// Drops the engine and all that it has learnt since the model last took its weights.
  void abandon();

  Metrics evaluate(const DataView& data);
  /// The shapes must have been checked.
  void predict(MatrixView features, Task task, MatrixSpan result) {
    engine(demand(features, features.rows, 1, 0), result).predict(features, task, result);
  }

 private:
  [[nodiscard]] bool is_current() const { return engine_ && revision_ == model_->revision; }

  std::shared_ptr<ModelState> model_;
  Job job_;
  Device device_;
  Ranks ranks_;
  Seat seat_;
  bool has_joined_ = false;
  bool has_new_weights_ = false;
  double startup_seconds_ = 0;
  std::unique_ptr<Engine> engine_;
  std::optional<Placement> placement_;
  std::optional<std::uint64_t> revision_;  // Of the model, when the engine last agreed with it.
  Scaling feature_scaling_;                // As the engine has them.
  Scaling target_scaling_;
};

}  // namespace lamina
