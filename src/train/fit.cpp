#include "train/fit.h"

#include <cmath>
#include <utility>

#include "base/fail.h"
#include "train/data_checks.h"

namespace lamina {
namespace {

constexpr Index max_epochs = 1'000'000'000;
constexpr double passes_in_a_step = 3;  // Forward, and twice that backward.

Pass checked_pass(const Job& job, const DataView& train, const FitOptions& options) {
  require(options.epochs >= 1 && options.epochs <= max_epochs,
          "epochs must be from 1 to {}, not {}", max_epochs, options.epochs);
  require(options.batch_size >= 0, "a batch cannot have {} rows", options.batch_size);
  require(options.patience >= 0, "patience cannot be {} epochs", options.patience);
  require(options.patience == 0 || options.validation, "early stopping needs validation data");
  check_data(job, train, "the training data");
  if (options.validation) check_data(job, *options.validation, "the validation data");
  return batches_of(job.graph, train.rows(), options.batch_size);
}

}  // namespace

Pass batches_of(const Graph& graph, Index rows, Index batch_size) {
  const Index size = batch_size == FitOptions::all_rows ? rows : std::min(batch_size, rows);
  Pass pass = {size, ceil_div(rows, size), (rows - 1) % size + 1};
  if (!graph.has_batch_norm()) return pass;
  require(size > 1, "batchnorm cannot train on batches of one row, which have no variance");
  if (pass.last_rows == 1) pass = {size, pass.batches - 1, size + 1};
  return pass;
}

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

Fit::Fit(Session& session, Odometer& odometer, double rate, const DataView& train,
         const FitOptions& options)
    : session_(session),
      odometer_(odometer),
      train_(train),
      options_(options),
      pass_(checked_pass(session.job(), train, options)),
      scheduler_(options.schedule, {rate, odometer.steps, options.warmup_steps},
                 options.epochs * pass_.batches) {
  session.engine(train.features, passes_in_a_step * static_cast<double>(options.epochs));
  if (options.validation) session.engine(options.validation->features);
  start_ = session.model().weights();
}

History Fit::run() {
  Engine& engine = session_.engine();
  const auto hold = [&](const DataView& data) {
    return Scored{engine.hold(data, std::max(pass_.batch_rows, pass_.last_rows)),
                  session_.target_variance(data)};
  };
  const Scored train = hold(train_);
  const std::optional<Scored> validation =
      options_.validation ? std::optional(hold(*options_.validation)) : std::nullopt;
  engine.set_rate(scheduler_.plan(), odometer_.steps);

  const double startup = session_.take_startup_seconds();
  double lap_start = -startup;
  for (Index number = 1; number <= options_.epochs; ++number) {
    Epoch& epoch = history_.epochs.emplace_back(run_epoch(number, train, validation));
    const bool stop = options_.patience > 0 && remember_if_best(epoch);
    if (scheduler_.end_epoch(number, epoch.validation.value_or(epoch.train).loss)) {
      engine.set_rate(scheduler_.plan(), odometer_.steps);
    }
    const double now = watch_.seconds();
    epoch.seconds = now - std::exchange(lap_start, now);
    if (options_.on_epoch) options_.on_epoch(epoch);
    if (stop) break;
  }
  finish(train.variance);
  history_.seconds = startup + watch_.seconds();
  return std::move(history_);
}

Epoch Fit::run_epoch(Index number, const Scored& train, const std::optional<Scored>& validation) {
  Engine& engine = session_.engine();  // A callback may have changed the model.
  const auto tick = [&](Index batch) {
    if (options_.on_progress) options_.on_progress({number, options_.epochs, batch, pass_.batches});
  };
  if (options_.shuffle && pass_.batches > 1) {
    pass_.shuffle = Shuffle(train_.rows(), session_.job().seed, odometer_.epochs);
  }
  odometer_.in_pass = true;
  tick(0);
  engine.train(train.data.view, pass_, tick);
  odometer_ = {odometer_.steps + pass_.batches, odometer_.epochs + 1};
  history_.steps += pass_.batches;
  session_.weights_changed();

  Epoch epoch = {.number = number,
                 .train = session_.metrics(engine.take_totals(), train.variance),
                 .rate = rate_at(scheduler_.plan(), odometer_.steps - 1)};
  if (!std::isfinite(epoch.train.loss)) diverged(epoch);
  if (validation) {
    epoch.validation = session_.metrics(engine.score(validation->data.view), validation->variance);
    if (!std::isfinite(epoch.validation->loss)) diverged(epoch);
  }
  return epoch;
}

bool Fit::remember_if_best(const Epoch& epoch) {
  Index& best = history_.kept_epoch;
  if (best == 0 || epoch.validation->loss < history_.epochs[best - 1].validation->loss) {
    best = epoch.number;
    best_weights_ = session_.engine().weights();
  }
  return epoch.number - best >= options_.patience;
}

// Adam's steps are bounded, so with it a run can blow up and yet stay finite. A huge loss alone
// does not show that, since unscaled data can start with one.
bool Fit::has_exploded(std::optional<double> variance) {
  constexpr double growth = 1e6;
  const Metrics& kept = history_.epochs[history_.kept_epoch - 1].train;
  if (kept.mse.value_or(kept.loss) <= growth * variance.value_or(1)) return false;
  const auto loss_with = [&](const Weights& weights) {
    Engine& engine = session_.engine();
    engine.set_weights(weights);
    const Totals totals = engine.score(train_);
    return totals.loss / totals.divisor;
  };
  const double at_start = loss_with(start_);
  return loss_with(session_.model().weights()) > growth * std::max(at_start, 1.0);
}

void Fit::finish(std::optional<double> variance) {
  ModelState& model = session_.model();
  if (options_.patience > 0) {
    model.replace_weights(std::move(best_weights_));
  } else {
    history_.kept_epoch = std::ssize(history_.epochs);
  }
  if (first_non_finite(model.weights())) diverged(history_.epochs[history_.kept_epoch - 1]);
  if (has_exploded(variance))
    diverged(history_.epochs[history_.kept_epoch - 1], "the loss has grown over a millionfold");
}

void Fit::diverged(const Epoch& epoch, std::string_view sign) const {
  if (options_.validation) check_finite(*options_.validation, "the validation data");
  fail_diverged(session_, fmt::format("in epoch {}: {}", epoch.number, sign), epoch.rate, train_);
}

}  // namespace lamina
