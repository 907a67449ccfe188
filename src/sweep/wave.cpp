#include "sweep/wave.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <ranges>
#include <utility>

#include "backend/cpu/team.h"
#include "base/fail.h"
#include "lamina/predictor.h"
#include "train/fit_all.h"

namespace lamina {
namespace {

/// Calls `work(i)` for each i below `count` on some threads, and then throws the first failure.
template <class Work>
void share_out(Index count, int threads, Work work) {
  std::vector<std::exception_ptr> errors(count);
  std::atomic<Index> next = 0;
  cpu::Team().run(static_cast<int>(std::min<Index>(threads, count)), {}, [&](const cpu::Worker&) {
    for (Index i = next++; i < count; i = next++) {
      try {
        work(i);
      } catch (...) {
        errors[i] = std::current_exception();
      }
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

PredictorOptions scoring_place(const Placement& placement) {
  // A resident model is so small that a CPU scores it before a GPU would have planned to.
  const bool on_cpu =
      placement.device.kind == Device::Kind::cpu || placement.path == Path::resident;
  return {on_cpu ? Device::cpu(1) : placement.device, placement.precision};
}

/// The loss of that kind with no weights or smoothing, which makes it the log loss.
Loss plain(const Loss& loss) { return parse_loss(name(loss)); }

void score(const Candidate& trained, const FoldData& data, PredictorOptions where,
           Criterion criterion, FoldScores& scores) {
  const Predictor predictor(trained.model, where);
  where.loss = plain(trained.loss);
  const auto by_criterion = [&](const Metrics& metrics, const Dataset& rows) {
    if (criterion == Criterion::log_loss)
      return Predictor(trained.model, where).evaluate(rows).loss;
    if (criterion == Criterion::accuracy) return metrics.accuracy.value_or(NAN);
    return criterion == Criterion::mse ? metrics.mse.value_or(NAN) : metrics.loss;
  };
  scores.train = predictor.evaluate(data.train);
  scores.validation = predictor.evaluate(data.scored);
  scores.train_score = by_criterion(scores.train, data.train);
  scores.validation_score = by_criterion(scores.validation, data.scored);
  if (!std::isfinite(scores.train.loss + scores.validation.loss + scores.validation_score))
    fail(ErrorKind::diverged, "training diverged: the trained model's loss is not finite");
}

void record(const SweepWave::Member& member, const FitResult& result, const FoldScores& scores) {
  Entrant& entrant = *member.entrant;
  ++entrant.fits_done;
  if (result.failure) {
    entrant.fail({member.fold, member.repeat}, *result.failure);
  } else {
    entrant.evaluation.fits.push_back(scores);
  }
}

}  // namespace

void SweepWave::add(Member member, Candidate candidate) {
  bytes_ += member.entrant->model_bytes;
  members_.push_back(std::move(member));
  candidates_.push_back(std::move(candidate));
}

void SweepWave::run(const FitAllOptions& options, const Seat& seat, Study& study) {
  std::vector<FitResult> results = fit_all_at(seat, candidates_, {}, options);
  std::vector<FoldScores> scores(results.size());
  share_out(std::ssize(results), cpu::thread_count(seat.limit(options.device).threads),
            [&](Index i) {
              FitResult& result = results[i];
              if (result.failure || result.history.stopped) return;
              scores[i] = {.fold = members_[i].fold,
                           .repeat = members_[i].repeat,
                           .kept_epoch = result.history.kept_epoch,
                           .epochs = std::ssize(result.history.epochs)};
              try {
                score(candidates_[i], *members_[i].data, scoring_place(result.placement),
                      study.criterion, scores[i]);
              } catch (const Error& error) {
                if (error.kind() == ErrorKind::device) throw;
                result.failure = error;
              }
            });

  if (study.waves++ == 0) {
    study.placement.path = results.front().placement.path;
    study.placement.path_reason = results.front().placement.path_reason;
  }
  for (const auto& [member, result, own] : std::views::zip(members_, results, scores)) {
    study.stopped = study.stopped || result.history.stopped;
    if (result.history.stopped) continue;
    ++study.models;
    record(member, result, own);
  }
  *this = {};
}

}  // namespace lamina
