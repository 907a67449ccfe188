#include "sweep/cross_validation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/fail.h"
#include "lamina/predictor.h"
#include "sweep/pooling.h"
#include "sweep/pulse.h"
#include "sweep/ranking.h"
#include "sweep/scheduler.h"
#include "train/candidate_fit.h"
#include "train/data_checks.h"
#include "train/settings.h"

namespace lamina {
namespace {

/// The weights, their copies and an optimizer's state; the history; and the schema and plans.
Index bytes_held_by(const Candidate& candidate) {
  constexpr Index copies = 8;
  constexpr Index bytes_per_input = 256;
  constexpr Index besides = 8192;
  // With patience, the count of epochs may be only a distant limit.
  constexpr Index patiences_in_a_fit = 100;
  const FitOptions& fit = candidate.fit;
  const Index patience = fit.patience > 0 ? std::min(fit.patience, fit.epochs) : fit.epochs;
  const Index epochs = std::min(fit.epochs, patiences_in_a_fit * patience);
  return copies * candidate.model.parameter_count() * Index{sizeof(float)} +
         epochs * Index{sizeof(Epoch)} + candidate.model.inputs() * bytes_per_input + besides;
}

Placement place(const Conditions& conditions, Demand demand, const Seat& seat) {
  demand.seat = seat;
  if (conditions.device.kind == Device::Kind::reference)
    return place_on_reference(conditions.precision, conditions.path);
  return open_executor(conditions.device, conditions.precision, demand).placement;
}

Index mean_kept_epoch(std::span<const FoldScores> fits) {
  Index sum = 0;
  for (const FoldScores& fit : fits) sum += fit.kept_epoch;
  return sum / std::max<Index>(std::ssize(fits), 1);
}

}  // namespace

CrossValidation::CrossValidation(const Samples& samples, const Design& design,
                                 const SweepOptions& options, const Variant& first)
    : samples_(samples), design_(design), options_(options), folds_(draw_folds(first)) {}

Folds CrossValidation::draw_folds(const Variant& first) const {
  require(static_cast<bool>(design_), "there is no design");
  require(options_.memory > 0, "a sweep cannot run in {} bytes", options_.memory);
  const Entrant entrant = sound_out(first, samples_.rows()).first;
  return {samples_.rows(), SamplesState::of(entrant.samples).classes_for(entrant.loss), options_};
}

std::pair<Entrant, Candidate> CrossValidation::sound_out(Variant variant, Index rows) const {
  Entrant entrant = {{std::move(variant)}, options_.conditions, samples_};
  Candidate probe = entrant.by_name([&] {
    if (options_.adjust)
      options_.adjust(entrant.evaluation.variant, entrant.conditions, entrant.samples);
    require(entrant.samples.rows() == samples_.rows(), "it has {} rows, and the others have {}",
            entrant.samples.rows(), samples_.rows());
    const Index inputs = SamplesState::of(entrant.samples).inputs();
    return design_(entrant.context(inputs, rows, entrant.conditions.seed));
  });
  entrant.loss = probe.loss;
  entrant.stopping_share = probe.fit.patience > 0 ? entrant.conditions.stopping_share : 0;
  return {std::move(entrant), std::move(probe)};
}

void CrossValidation::enter(Variant variant, Index most_rows) {
  auto [entrant, probe] = sound_out(std::move(variant), most_rows > 0 ? most_rows : least_rows_);
  entrant.most_rows = most_rows;
  entrant.evaluation.position = std::ssize(entrants_);
  entrant.evaluation.rows = most_rows > 0 ? most_rows : mean_rows_;
  const Demand demand = entrant.by_name([&] { return check(entrant, probe); });
  entrant.model_bytes = bytes_held_by(probe);
  entrant.flops = demand.flops;
  losses_.insert(describe_loss(probe.loss, probe.model.outputs()));

  const Conditions& conditions = entrant.conditions;
  const Device& device = conditions.device;
  const Hardware hardware = {device.kind,    device.index,         device.stream,
                             device.threads, conditions.precision, conditions.path};
  const auto [found, is_new] = heat_of_.emplace(hardware, heats_.size());
  Heat& heat = is_new ? heats_.emplace_back() : heats_[found->second];
  heat.demand.flops += demand.flops * static_cast<double>(folds_.count() * options_.repeats);
  heat.demand.steps = std::max(heat.demand.steps, demand.steps);
  heat.entrants.push_back(&entrants_.emplace_back(std::move(entrant)));
}

void CrossValidation::enter(const Grid& grid) {
  const auto size = static_cast<Index>(grid.size());
  for (Index position = 0; position < size && !is_stopped_; ++position) {
    enter(grid[position]);
    is_stopped_ = options_.should_stop && options_.should_stop();
  }
}

// The checks of fit_all, which would come too late for a variant in a later wave.
Demand CrossValidation::check(const Entrant& entrant, Candidate& probe) {
  const SamplesState& source = SamplesState::of(entrant.samples);
  require(entrants_.empty() || classifies(entrant.loss) == classifies(entrants_.front().loss),
          "{} cannot be compared with {}", name(entrant.loss),
          name(entrants_.empty() ? entrant.loss : entrants_.front().loss));
  require(probe.model.inputs() == source.inputs(), "the model takes {} inputs, but there are {}",
          probe.model.inputs(), source.inputs());
  if (source.table) probe.model.set_schema(source.table->schema);
  require(entrant.stopping_share >= 0 && entrant.stopping_share < 1,
          "the share of rows to stop by must be at least 0 and under 1, not {}",
          entrant.stopping_share);

  const DataView shape = {{nullptr, entrant.evaluation.rows, source.inputs()}};
  probe.data = shape;
  probe.train_rows = probe.validation_rows = {};
  probe.fit.validation = entrant.stopping_share > 0 ? std::optional(shape) : std::nullopt;
  const Conditions& conditions = entrant.conditions;
  CandidateFit own(probe, shape, {{}, conditions.precision, conditions.path}, Device::cpu(1));
  const Job& job = own.session().job();
  if (checked_.emplace(&source, job.loss.index(), job.graph.outputs()).second)
    check_samples(entrant, job);
  if (ranks_) note_settings(entrant, own.fit());
  return own.fit().demand();
}

void CrossValidation::note_settings(const Entrant& entrant, const Fit& fit) {
  Settings settings = settings_of(fit);
  settings["variants"] = to_string(entrant.evaluation.variant);
  settings["seed"] = fmt::format("{} and {}", options_.conditions.seed, entrant.conditions.seed);
  settings["device"] = to_string(Device{entrant.conditions.device.kind});
  settings["path"] = name(entrant.conditions.path);
  settings["share to stop by"] = fmt::to_string(entrant.stopping_share);
  settings["epochs"] = fmt::to_string(fit.course().epochs);
  settings["patience"] = fmt::to_string(fit.course().patience);
  settings["weights"] = checksum_of(fit.session().model().weights());
  for (const auto& [name, text] : settings) {
    std::size_t& digest = digests_[name];
    digest = std::hash<std::string>()(fmt::format("{} {}", digest, text));
  }
  if (first_settings_.empty()) first_settings_ = std::move(settings);
}

Settings CrossValidation::shared_settings() const {
  Settings settings;
  for (const auto& [name, text] : first_settings_)
    settings[name] = fmt::format("first {}, then checksum {:08x}", text, digests_.at(name) >> 32U);
  const Entrant& first = entrants_.front();
  const SamplesState& source = SamplesState::of(first.samples);
  const std::optional<Schema> schema =
      source.table ? source.fitted({}, first.loss).schema : std::nullopt;
  const auto described = [&](const SamplesState& samples) {
    if (!schema) return checksum_of(samples.arrays);
    return checksum_of(samples.encode(&*schema, first.loss));
  };
  settings["samples"] = described(source);
  if (options_.validation)
    settings["validation samples"] = described(SamplesState::of(*options_.validation));
  settings["folds"] = fmt::format("{} of {} rows", folds_.count(), mean_rows_);
  settings["repeats"] = fmt::to_string(options_.repeats);
  settings["criterion"] = name(options_.criterion);
  settings["memory"] = fmt::to_string(options_.memory);  // It decides the order of the deal.
  settings["groups by hardware"] = fmt::to_string(heats_.size());
  return settings;
}

void CrossValidation::check_samples(const Entrant& entrant, const Job& job) {
  const SamplesState& source = SamplesState::of(entrant.samples);
  check_targets(job, targets_for(job.loss, Matrix(source.arrays.targets)), "the samples");
  if (!options_.validation && !options_.test) return;
  const std::optional<Schema> schema =
      source.table ? source.fitted({}, job.loss).schema : std::nullopt;
  const auto check_other = [&](const std::optional<Samples>& other, std::string_view what) {
    if (!other) return;
    const Dataset rows = SamplesState::of(*other).encode(schema ? &*schema : nullptr, job.loss);
    check_targets(job, rows.targets, what);
    if (!schema) check_features(job, rows.features, what);
  };
  check_other(options_.validation, "the validation data");
  check_other(options_.test, "the test data");
}

Criterion CrossValidation::settle_criterion() const {
  using enum Criterion;
  const Loss& first = entrants_.front().loss;
  const Criterion asked = options_.criterion;
  if (asked == automatic && losses_.size() > 1) return classifies(first) ? log_loss : mse;
  if (asked == automatic || asked == loss) {
    require(losses_.size() <= 1, "the variants have different losses, so compare them by {}",
            classifies(first) ? "log_loss or accuracy" : "mse");
    return loss;
  }
  require(classifies(first) == (asked != mse), "models trained with {} have no {} to compare",
          name(first), name(asked));
  return asked;
}

void CrossValidation::train(const Seat& seat, const std::function<bool()>& should_stop,
                            Study& study) {
  // The whole of a heat decides its device, so that no result depends on the waves.
  std::vector<Placement> placements;
  placements.reserve(heats_.size());
  for (const Heat& heat : heats_)
    placements.push_back(place(heat.entrants.front()->conditions, heat.demand, seat));
  study.placement = placements.front();

  const Index models = study.folds * study.repeats * std::ssize(entrants_);
  Scheduler scheduler(design_, options_, folds_, models, seat, should_stop, study);
  for (const auto& [heat, placement] : std::views::zip(heats_, placements))
    scheduler.train(heat.entrants, placement);
}

void CrossValidation::train_own_share(Study& study) {
  if (!ranks_) return train({}, options_.should_stop, study);
  const Seat seat = take_seat(ranks_);
  Pulse pulse(ranks_);
  std::exception_ptr failure;
  try {
    train(
        seat, [&] { return pulse.should_stop(options_.should_stop && options_.should_stop()); },
        study);
  } catch (...) {
    failure = std::current_exception();
  }
  pulse.finish(failure != nullptr);
  ranks_.together([&] {
    if (failure) std::rethrow_exception(failure);
  });
}

std::vector<Evaluation> CrossValidation::run(Study& study) {
  Settings settings;
  const bool is_stopped = ranks_.any([&] {
    study = {.criterion = settle_criterion(), .folds = folds_.count(), .repeats = options_.repeats};
    if (ranks_) settings = shared_settings();
    return is_stopped_;
  });
  study.stopped = is_stopped;
  // Ranks that were stopped while they entered variants may have entered different numbers.
  const bool is_shared = ranks_ && !is_stopped;
  if (is_shared) ranks_.agree(settings);
  train_own_share(study);

  const Index fits_each = study.folds * study.repeats;
  if (is_shared) {
    pool_results(ranks_, entrants_, study);
    const Index models = fits_each * std::ssize(entrants_);
    study.stopped = study.stopped && study.models < models;
    if (options_.on_progress) options_.on_progress({study.models, models, study.placement});
  }
  std::vector<Evaluation> evaluations;
  for (Entrant& entrant : entrants_) {
    if (entrant.fits_done < fits_each) continue;
    summarise(evaluations.emplace_back(std::move(entrant.evaluation)));
  }
  study.seconds = seconds();
  return evaluations;
}

Winner CrossValidation::refit(const Evaluation& evaluation) const {
  Entrant entrant = entrants_[evaluation.position];
  entrant.evaluation.variant = evaluation.variant;
  Winner winner = fit_all_rows(entrant, std::nullopt);
  // The few rows that it stops by can favour an early epoch by chance, and that model would be far
  // worse than the ones that were ranked.
  const Index usual = mean_kept_epoch(evaluation.fits);
  if (winner.stopping && !winner.history.stopped && 2 * winner.history.kept_epoch < usual)
    winner = fit_all_rows(entrant, usual);
  if (options_.test) {
    const Predictor predictor(winner.model, {winner.placement.device, winner.placement.precision});
    winner.test = predictor.evaluate(options_.test->encoded_for(winner.model, entrant.loss));
  }
  return winner;
}

Winner CrossValidation::fit_all_rows(const Entrant& entrant, std::optional<Index> epochs) const {
  const Conditions& conditions = entrant.conditions;
  RowSplit all = {std::vector<Index>(samples_.rows()), {}};
  std::ranges::iota(all.train, 0);
  // The design must hear of the same final rows as before, so only a copy gives up its share.
  Entrant preparer = entrant;
  if (epochs) preparer.stopping_share = 0;
  FoldData data = preparer.prepare(folds_, std::move(all));
  Candidate candidate = entrant.candidate(design_, data, conditions.seed);
  candidate.fit.should_stop = options_.should_stop;
  if (epochs) {
    candidate.fit.epochs = *epochs;
    candidate.fit.patience = 0;
  }

  History history;
  Placement placement;
  {
    Trainer trainer(candidate.model, candidate.loss, candidate.optimizer,
                    {conditions.device, conditions.precision, conditions.path, candidate.seed,
                     candidate.clip_norm, candidate.frozen});
    history = trainer.fit(data.train, candidate.fit);
    placement = trainer.placement().value_or(placement);
  }
  const Predictor predictor(candidate.model, {placement.device, placement.precision});
  if (!std::isfinite(predictor.evaluate(data.train).loss))
    fail(ErrorKind::diverged, "training diverged in the last step");
  return {std::move(candidate.model), std::move(history), std::move(placement),
          std::move(data.train), std::move(data.stopping)};
}

}  // namespace lamina
