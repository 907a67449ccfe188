#pragma once

#include <optional>
#include <string_view>

#include "base/stopwatch.h"
#include "lamina/trainer.h"
#include "train/rows.h"
#include "train/session.h"

namespace lamina {

/// What a trainer carries from one call to the next, beside its engine.
struct Odometer {
  Index steps = 0;
  Index epochs = 0;
  bool in_pass = false;  ///< The engine is busy, and must not be used from a callback.
};

/// Throws for a run that has diverged, with the likeliest cause. `data` may be empty.
[[noreturn]] void fail_diverged(const Session& session, std::string_view how, double rate,
                                const DataView& data);

/// The host's side of one model's fit, on every path: the history, the callbacks and the verdict.
class Fit {
 public:
  /// Checks the options, and changes nothing. The data must have been checked.
  Fit(Session& session, Odometer& odometer, double rate, const Rows& train,
      const std::optional<Rows>& validation, const FitOptions& options);

  [[nodiscard]] const Course& course() const { return course_; }
  [[nodiscard]] const RatePlan& plan() const { return plan_; }
  [[nodiscard]] const Rows& train() const { return train_; }
  [[nodiscard]] const std::optional<Rows>& validation() const { return validation_; }
  [[nodiscard]] Demand demand() const;
  [[nodiscard]] Session& session() const { return session_; }
  [[nodiscard]] const FitOptions& options() const { return options_; }
  [[nodiscard]] const Odometer& odometer() const { return odometer_; }
  [[nodiscard]] const std::vector<Epoch>& epochs() const { return history_.epochs; }

  /// `startup` is the seconds that were spent on it beforehand.
  void begin(double startup = 0);
  /// Takes up from a checkpoint.
  void resume(std::vector<Epoch> epochs, const Course& course, const Odometer& odometer);
  /// Tells on_progress of a batch of the epoch under way, unless it has heard of it.
  void tick(Index batch);
  [[nodiscard]] bool is_asked_to_stop();
  /// Throws if an epoch was unsound.
  void hear(const Report& report);
  /// Notes that it was stopped, after so many batches of an epoch that it will not hear of.
  void stop(Index batches);
  /// Gives the model its final weights, unless it has them already. Throws if they diverged.
  void finish(std::optional<Weights> weights);
  /// Leaves the model as begin() found it.
  void undo();

  [[nodiscard]] History take_history() { return std::move(history_); }

 private:
  void note_kept(const Course& course);
  [[nodiscard]] Epoch epoch_from(const EpochRecord& record) const;
  [[nodiscard]] bool has_exploded(const Metrics& kept);
  [[noreturn]] void diverged(
      const Epoch& epoch, std::string_view sign = "the loss or the weights are not finite") const;

  Session& session_;
  Odometer& odometer_;
  Rows train_;
  std::optional<Rows> validation_;
  const FitOptions& options_;
  Course course_;
  RatePlan plan_;

  Stopwatch watch_;
  double lap_start_ = 0;
  Index ticked_ = -1;  // The last batch of this epoch that on_progress has heard of.
  std::optional<double> train_variance_;
  std::optional<double> validation_variance_;
  History history_;
  Weights start_;
  std::optional<Loss> loss_before_;
};

}  // namespace lamina
