#pragma once

#include <optional>

#include "base/stopwatch.h"
#include "lamina/trainer.h"
#include "train/scheduler.h"
#include "train/session.h"

namespace lamina {

/// What a trainer carries from one call to the next, beside its engine.
struct Odometer {
  Index steps = 0;
  Index epochs = 0;
  bool in_pass = false;  ///< The engine is busy, and must not be used from a callback.
};

/// Splits rows into batches, and refuses a batch that BatchNorm could not standardise.
Pass batches_of(const Graph& graph, Index rows, Index batch_size);

/// Throws for a run that has diverged, with the likeliest cause. `data` may be empty.
[[noreturn]] void fail_diverged(const Session& session, std::string_view how, double rate,
                                const DataView& data);

/// One call of Trainer::fit.
class Fit {
 public:
  /// Checks everything, and changes nothing.
  Fit(Session& session, Odometer& odometer, double rate, const DataView& train,
      const FitOptions& options);

  History run();
  /// Gives the model back the weights that it started with.
  void undo() { session_.model().replace_weights(std::move(start_)); }

 private:
  struct Scored {
    HeldData data;
    std::optional<double> variance;
  };

  Epoch run_epoch(Index number, const Scored& train, const std::optional<Scored>& validation);
  /// Returns whether patience has run out.
  bool remember_if_best(const Epoch& epoch);
  [[nodiscard]] bool has_exploded(std::optional<double> variance);
  void finish(std::optional<double> variance);
  [[noreturn]] void diverged(
      const Epoch& epoch, std::string_view sign = "the loss or the weights are not finite") const;

  Stopwatch watch_;
  Session& session_;
  Odometer& odometer_;
  const DataView& train_;
  const FitOptions& options_;
  Pass pass_;
  Scheduler scheduler_;
  History history_;
  Weights start_;
  Weights best_weights_;
};

}  // namespace lamina
