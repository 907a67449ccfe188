#include "diagnosis/evidence.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "diagnosis/baseline.h"
#include "diagnosis/sample.h"
#include "lamina/predictor.h"
#include "lamina/sweep.h"

namespace lamina::diagnostics {

Evidence gather(const Model& model, const History& history, const DataView& train,
                const DiagnosisOptions& options) {
  constexpr Index sampled_rows = 400;
  constexpr int budget = 27;

  Evidence evidence = {model, loss_of(model, options.inspect.loss), train,
                       std::ssize(history.epochs), history.kept_epoch};
  const Loss& loss = evidence.loss;
  check_rows(model, loss, train, "the training data");
  if (options.validation) check_rows(model, loss, *options.validation, "the validation data");
  evidence.failure = options.failure;
  evidence.trend = Trend::of(history);

  const Index most_rows = options.train_loss ? sampled_rows : train.rows();
  const Predictor predictor(
      model, {.device = cpu_for(model, most_rows, options.inspect.threads), .loss = loss});
  const auto loss_on = [&](const DataView& data, std::optional<double> known) {
    return known ? *known : predictor.evaluate(data).loss;
  };
  const Baseline baseline = Baseline::of(loss, model.outputs(), train);
  evidence.baseline = baseline.name;
  evidence.train = {loss_on(train, options.train_loss), baseline.train_loss};
  const Dataset sample = sample_for(model, train, sampled_rows, budget);
  const Matrix outputs = predictor.outputs(sample.features);
  evidence.pattern = missed_pattern(loss, outputs, baseline.outputs, sample);
  evidence.train_error = relative_error(loss, outputs, sample, train.rows());
  if (!options.validation) return evidence;

  const DataView& held = *options.validation;
  evidence.validation = {loss_on(held, options.validation_loss), baseline.loss_on(loss, held)};
  evidence.validation_rows = held.rows();
  const Dataset held_sample = sample_for(model, held, sampled_rows, budget);
  evidence.validation_error =
      relative_error(loss, predictor.outputs(held_sample.features), held_sample, held.rows());
  return evidence;
}

Evidence gather(const SweepResult& result, DiagnosisOptions options) {
  require(result.winner.has_value(), "the sweep has no winner to diagnose");
  const Winner& winner = *result.winner;
  const Evaluation& best = result.ranking.front();
  const Index trained = winner.train.features.rows();
  const Index all = trained + (winner.stopping ? winner.stopping->features.rows() : 0);
  const Index scored = result.folds > 1 ? all : all - best.rows;
  if (!options.validation && scored == 0 && winner.stopping) options.validation = *winner.stopping;
  Evidence evidence = gather(winner.model, winner.history, winner.train, options);
  Trend& trend = evidence.trend;
  trend.overrun.reset();  // It is of the rows that the winner stopped by.
  // A winner with no such rows has ended where the folds did best.
  if (!winner.stopping && trend.train)
    trend.went_back =
        2 * std::ranges::count_if(best.fits,
                                  [](const FoldScores& fit) {
                                    return Trend::goes_back(fit.kept_epoch, fit.epochs);
                                  }) >
        std::ssize(best.fits);
  if (options.validation || scored == 0) return evidence;

  const double loss = best.validation.mean.loss;
  evidence.validation = {loss, evidence.train.constant};
  evidence.validation_rows = scored;
  evidence.folds_train_loss = best.train.mean.loss;
  evidence.validation_error =
      std::max(evidence.train_error * std::sqrt(static_cast<double>(trained) / scored),
               best.validation.deviation.loss / std::sqrt(result.folds) / loss);
  return evidence;
}

}  // namespace lamina::diagnostics
