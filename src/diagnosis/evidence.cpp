#include "diagnosis/evidence.h"

#include <cmath>

#include "diagnosis/baseline.h"
#include "diagnosis/sample.h"
#include "lamina/predictor.h"

namespace lamina::diagnostics {

Evidence gather(const Model& model, const History& history, const DataView& train,
                const DiagnosisOptions& options) {
  constexpr Index most_parameters = Index{1} << 26;  // Inspecting takes a few copies of them.
  constexpr Index sampled_rows = 400;
  constexpr int budget = 27;

  Evidence evidence = {model, loss_of(model, options.inspect.loss), train,
                       std::ssize(history.epochs), history.kept_epoch};
  const Loss& loss = evidence.loss;
  check_rows(model, loss, train, "the training data");
  if (options.validation) check_rows(model, loss, *options.validation, "the validation data");
  if (!options.failure) evidence.trend = Trend::of(history);
  if (model.parameter_count() <= most_parameters)
    evidence.layers = inspect_layers(model, train, options.inspect);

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
  if (!options.validation) return evidence;

  const DataView& held = *options.validation;
  evidence.validation = {loss_on(held, options.validation_loss), baseline.loss_on(loss, held)};
  evidence.validation_rows = held.rows();
  const Dataset held_sample = sample_for(model, held, sampled_rows, budget);
  evidence.ratio_error = std::hypot(
      relative_error(loss, outputs, sample, train.rows()),
      relative_error(loss, predictor.outputs(held_sample.features), held_sample, held.rows()));
  return evidence;
}

}  // namespace lamina::diagnostics
