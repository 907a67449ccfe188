#include "train/candidate_fit.h"

#include <utility>

#include "base/fail.h"

namespace lamina {
namespace {

Job job_of(const Candidate& candidate, const FitAllOptions& options) {
  return {ModelState::of(candidate.model)->graph,
          candidate.loss,
          candidate.optimizer,
          options.precision,
          candidate.seed,
          candidate.clip_norm,
          candidate.frozen,
          options.path};
}

std::optional<Rows> validation_of(const Candidate& candidate, const DataView& data) {
  if (candidate.validation_rows.empty())
    return candidate.fit.validation ? std::optional(Rows{*candidate.fit.validation}) : std::nullopt;
  require(!candidate.fit.validation, "it has both validation rows and validation data");
  return Rows{data, candidate.validation_rows};
}

}  // namespace

CandidateFit::CandidateFit(const Candidate& candidate, const DataView& data,
                           const FitAllOptions& options, const Device& device,
                           std::function<void(const Progress&)> on_progress)
    : session_(ModelState::of(candidate.model), job_of(candidate, options), device),
      options_(candidate.fit),
      fit_(session_, odometer_, learning_rate(candidate.optimizer),
           {candidate.data.value_or(data), candidate.train_rows},
           validation_of(candidate, candidate.data.value_or(data)), options_) {
  require(
      !options_.on_progress && !options_.on_epoch && !options_.should_stop && !options_.checkpoints,
      "it has a callback or checkpoints, which are for a Trainer");
  options_.on_progress = std::move(on_progress);
}

}  // namespace lamina
