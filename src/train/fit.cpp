#include "train/fit.h"

#include <cmath>
#include <utility>

#include "base/fail.h"
#include "train/data_checks.h"
#include "train/itinerary.h"
#include "train/totals.h"

namespace lamina {

void fail_diverged(const Session& session, std::string_view how, double rate,
                   const DataView& data) {
  constexpr float large_feature = 100;
  const float largest = check_finite(data, "the training data");
  std::string cause =
      largest > large_feature && session.model().feature_scaling.empty()
          ? fmt::format(
                "the features reach {:g}; standardise them, or lower the learning rate from {:g}",
                largest, rate)
          : fmt::format("the learning rate, {:g}, is too high; lower it or clip the gradients",
                        rate);
  if (data.rows() == 0 || data.features.memory != Memory::host)
    cause += ". Or the data holds a NaN or an infinity";
  if (session.job().precision == Precision::fp16)
    cause += ". fp16 also overflows at 65504, where bf16 does not";
  fail(ErrorKind::diverged, "training diverged {}. Most likely {}", how, cause);
}

Fit::Fit(Session& session, Odometer& odometer, double rate, const Rows& train,
         const std::optional<Rows>& validation, const FitOptions& options)
    : session_(session),
      odometer_(odometer),
      train_(train),
      validation_(validation),
      options_(options),
      course_(course_for(session.job(), options, train.count(), validation.has_value(),
                         odometer.epochs)),
      plan_(rate_plan_for(options, course_, rate, odometer.steps)) {}

Demand Fit::demand() const {
  constexpr double passes_in_a_step = 3;  // Forward, and twice that backward.
  const auto epochs = static_cast<double>(course_.epochs);
  return session_.demand(train_.data.features, train_.count(), passes_in_a_step * epochs,
                         epochs * static_cast<double>(course_.pass.batches));
}

void Fit::begin(double startup) {
  constexpr Index likely_epochs = 1 << 16;
  watch_ = {};
  lap_start_ = -startup;
  ModelState& model = session_.model();
  start_ = model.weights();
  train_variance_ = target_variance(session_.job(), train_);
  if (validation_) validation_variance_ = target_variance(session_.job(), *validation_);
  if (course_.patience == 0) history_.epochs.reserve(std::min(course_.epochs, likely_epochs));
  loss_before_ = std::exchange(model.loss, session_.job().loss);
}

void Fit::resume(std::vector<Epoch> epochs, const Course& course, const Odometer& odometer) {
  history_.epochs = std::move(epochs);
  history_.resumed_epochs = course.epoch;
  history_.steps = course.epoch * course.pass.batches;
  odometer_ = odometer;
  note_kept(course);
}

void Fit::stop(Index batches) {
  history_.stopped = true;
  history_.steps += batches;
  odometer_.steps += batches;
}

void Fit::note_kept(const Course& course) {
  history_.kept_epoch = course.patience > 0 ? course.best_epoch : course.epoch;
}

void Fit::undo() {
  odometer_ = {};
  session_.abandon();
  session_.model().replace_weights(std::move(start_));
  session_.model().loss = loss_before_;
}

void Fit::tick(Index batch) {
  if (!options_.on_progress || batch <= ticked_) return;
  ticked_ = batch;
  odometer_.in_pass = true;
  options_.on_progress({std::ssize(history_.epochs) + 1, course_.epochs, batch,
                        course_.pass.batches, history_.epochs});
  odometer_.in_pass = false;
}

bool Fit::is_asked_to_stop() {
  if (!options_.should_stop) return false;
  odometer_.in_pass = true;
  const bool answer = options_.should_stop();
  odometer_.in_pass = false;
  return answer;
}

Epoch Fit::epoch_from(const EpochRecord& record) const {
  Epoch epoch = {.number = std::ssize(history_.epochs) + 1,
                 .train = metrics_of(session_.job(), record.train, train_variance_),
                 .rate = record.rate};
  if (!std::isfinite(epoch.train.loss)) diverged(epoch);
  if (!validation_) return epoch;
  epoch.validation = metrics_of(session_.job(), record.validation, validation_variance_);
  if (!std::isfinite(epoch.validation->loss)) diverged(epoch);
  return epoch;
}

void Fit::hear(const Report& report) {
  const Index batches = course_.pass.batches;
  // The device keeps no time, so the epochs of one report share it equally.
  const double lap = report.records.empty() ? 0 : watch_.seconds() - lap_start_;
  lap_start_ += lap;
  history_.seconds += lap;
  for (const EpochRecord& record : report.records) {
    tick(0);
    tick(batches);
    ticked_ = -1;
    Epoch& epoch = history_.epochs.emplace_back(epoch_from(record));
    epoch.seconds = lap / static_cast<double>(report.records.size());
    history_.steps += batches;
    odometer_ = {odometer_.steps + batches, odometer_.epochs + 1};
    if (options_.on_epoch) options_.on_epoch(epoch);
  }
  note_kept(report.course);
  if (report.batch == 0 || report.course.is_over) return;
  tick(0);
  tick(report.batch);
}

// Adam's steps are bounded, so with it a run can blow up and yet stay finite. A huge loss alone
// does not show that, since unscaled data can start with one.
bool Fit::has_exploded(const Metrics& kept) {
  constexpr double growth = 1e6;
  if (kept.mse.value_or(kept.loss) <= growth * train_variance_.value_or(1)) return false;
  Dataset copy;
  const DataView rows = train_.together(copy);
  const auto loss_with = [&](const Weights& weights) {
    Engine& engine = session_.engine();
    engine.set_weights(weights);
    return engine.score(rows).mean_loss();
  };
  const double at_start = loss_with(start_);
  return loss_with(session_.model().weights()) > growth * std::max(at_start, 1.0);
}

void Fit::finish(std::optional<Weights> weights) {
  ModelState& model = session_.model();
  if (weights) model.replace_weights(std::move(*weights));
  const Epoch kept = history_.epochs.empty() ? Epoch{.number = 1, .rate = plan_.peak}
                                             : history_.epochs[history_.kept_epoch - 1];
  if (first_non_finite(model.weights())) diverged(kept);
  if (has_exploded(kept.train)) diverged(kept, "the loss has grown over a millionfold");
  history_.seconds += watch_.seconds() - lap_start_;
}

void Fit::diverged(const Epoch& epoch, std::string_view sign) const {
  if (validation_) check_finite(validation_->data, "the validation data");
  fail_diverged(session_, fmt::format("in epoch {}: {}", epoch.number, sign), epoch.rate,
                train_.data);
}

}  // namespace lamina
