#pragma once

#include <optional>

#include "lamina/fit_all.h"
#include "train/fit.h"

namespace lamina {

/// A candidate's fit, with what a trainer would hold for it. It opens no device until it must.
class CandidateFit {
 public:
  CandidateFit(const Candidate& candidate, const DataView& data, const FitAllOptions& options,
               const Device& device, std::function<void(const Progress&)> on_progress = {});

  [[nodiscard]] Session& session() { return session_; }
  [[nodiscard]] Fit& fit() { return fit_; }

 private:
  Session session_;
  Odometer odometer_;
  FitOptions options_;
  Fit fit_;
};

/// What fit_all hands to the two ways of training.
struct FitAllCall {
  std::span<Candidate> candidates;
  const DataView& data;
  const FitAllOptions& options;
  std::span<FitResult> results;
  bool is_stopped = false;

  /// Keeps an error as a candidate's failure, unless it would be everyone's.
  void fail(std::size_t candidate, const Error& error) const {
    if (error.kind() == ErrorKind::device) throw error;
    results[candidate].failure = error;
  }

  /// Also asks whether to stop.
  void tell(Index done) {
    if (options.on_progress) options.on_progress(done);
    is_stopped = is_stopped || (options.should_stop && options.should_stop());
  }
};

}  // namespace lamina
