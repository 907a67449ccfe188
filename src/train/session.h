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
  Session(std::shared_ptr<ModelState> model, Job job, Device device);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] ModelState& model() const { return *model_; }
  [[nodiscard]] const std::optional<Placement>& placement() const { return placement_; }

  /// The engine, holding the model's newest weights. If this call opens it, it is placed for about
  /// `passes` forward passes over `features`.
  Engine& engine(MatrixView features = {}, double passes = 1);

  /// The time that the constructor spent on the device, for the first fit to count.
  double take_startup_seconds() { return std::exchange(startup_seconds_, 0); }

  /// Says that the engine's weights are now newer than the model's.
  void weights_changed();

  /// Drops the engine and all that it has learnt since the model last took its weights.
  void abandon();

  Metrics evaluate(const DataView& data);

  /// `variance` is that of the targets, where it is known.
  [[nodiscard]] Metrics metrics(const Totals& totals, std::optional<double> variance) const;
  /// The variance that R² needs, where the loss has one and the targets can be read.
  [[nodiscard]] std::optional<double> target_variance(const DataView& data) const;

 private:
  [[nodiscard]] bool is_current() const { return engine_ && revision_ == model_->revision; }

  std::shared_ptr<ModelState> model_;
  Job job_;
  Device device_;
  double startup_seconds_ = 0;
  std::unique_ptr<Engine> engine_;
  std::optional<Placement> placement_;
  std::optional<std::uint64_t> revision_;  // Of the model, when the engine last agreed with it.
  Scaling feature_scaling_;                // As the engine has them.
  Scaling target_scaling_;
};

}  // namespace lamina
