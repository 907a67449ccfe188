#include "experiment.h"

#include <algorithm>
#include <utility>

#include "interrupt.h"
#include "task.h"

namespace lamina::cli {
namespace {

/// All that does not need the data, which may take long to read.
SweepOptions plan_of(const ExperimentSettings& s, const Grid& grid) {
  constexpr Index most_megabytes = Index{1} << 30;
  if (s.megabytes < 1 || s.megabytes > most_megabytes)
    refuse("--memory must be from 1 to {}, not {}", most_megabytes, s.megabytes);
  SweepOptions options = {
      .repeats = s.repeats, .criterion = parse_criterion(s.criterion), .memory = s.megabytes << 20};
  options.folds = s.folds.value_or(options.folds);
  const DataOptions& data = s.fit.data;
  const bool names_one_share =
      data.validation_share && data.held_out_share() > 0 && !s.patterns.varies("validation");
  if (names_one_share && !s.folds) options.held_out = data.held_out_share();

  SweepOptions sized = options;
  if (!data.validation.data.empty()) sized.held_out = 0;  // One fold, as those rows will make it.
  check_sweep_size(grid, sized);
  return options;
}

FitSettings with_rivals(const ExperimentSettings& s) {
  FitSettings shared = s.fit;
  shared.loss.rivals = s.patterns.alternatives("loss");
  shared.optimizer.rivals = s.patterns.alternatives("optimizer");
  return shared;
}

/// Losses that read the targets alike have the same name here.
std::string family_of(const std::string& loss) {
  if (loss.empty()) return {};
  const Loss named = parse_loss(loss);
  return std::string(name(classifies(named) ? named : MSE{}));
}

}  // namespace

void ExperimentSettings::declare(CLI::App& app) {
  fit.declare(app);
  patterns.listen_to(app);
  app.get_option("--validation")
      ->description(
          "With --folds, the share of each fold's training rows to stop early by; 0\n"
          "never stops early [0.1]. Without, score on one split of this share");
  const std::string group = "Cross-validation";
  add_number<Index>(app, "--folds", folds, "Each row is scored in one of them [5]")
      ->excludes("--validation-data")
      ->group(group);
  add_number<Index>(app, "--repeats", repeats, "Seeds for each fold [1]")->group(group);
  app.add_option("--criterion", criterion,
                 "Compare by loss, mse, log_loss or accuracy [the loss, if all share one]")
      ->group(group);
  add_number<Index>(app, "--memory", megabytes,
                    fmt::format("MiB of models and folds to hold at once [{}]", megabytes))
      ->group(group);
  add_json_flag(app, json);
}

Experiment::Experiment(const ExperimentSettings& settings)
    : grid_(settings.patterns.grid()),
      options_(plan_of(settings, grid_)),
      parse_(with_rivals(settings)),
      design_([this](const FitContext& fit) { return candidate(fit); }) {
  const FitSettings& first = parse_(grid_[0]);
  options_.conditions = conditions_of(first);
  first_ = &data_for(first);
  options_.validation = first_->validation;
  options_.test = first_->test;
  options_.adjust = [this](const Variant& variant, Conditions& conditions, Samples& samples) {
    const FitSettings& own = parse_(variant);
    conditions = conditions_of(own);
    samples = data_for(own).samples;
  };
  options_.on_progress = [this](const SweepProgress& progress) { show(progress); };
  options_.communicator = communicator();
  options_.should_stop = [] { return interrupt() != 0; };
}

const SweepData& Experiment::data_for(const FitSettings& settings) {
  DataNeeds needs = settings.needs();
  DataOptions options = settings.data;
  const SchemaOptions& columns = options.columns;
  DataKey key = {family_of(needs.loss.name),
                 ends_in_one_output(needs.layers),
                 needs.init,
                 options.scale,
                 columns.ignore,
                 columns.categorical,
                 columns.numeric};
  if (const auto found = data_.find(key); found != data_.end()) return found->second;

  if (!data_.empty()) {
    options.validation = options.test = {};
    if (std::ranges::contains(options.paths(), "-"))
      refuse("these alternatives need the data read again, so it cannot be standard input");
  }
  // Each variant applies the settings of its own loss.
  needs.loss = {};
  needs.loss.name = settings.loss.name;
  return data_
      .emplace(std::move(key), TrainingData::for_sweep(std::move(options), std::move(needs)))
      .first->second;
}

Conditions Experiment::conditions_of(const FitSettings& settings) const {
  const Hardware& hardware = settings.hardware;
  Conditions conditions = {hardware.device(), hardware.precision(), hardware.path(),
                           settings.run.seed};
  if (settings.data.validation_share && !options_.held_out)
    conditions.stopping_share = settings.data.held_out_share();
  return conditions;
}

Candidate Experiment::candidate(const FitContext& fit) {
  const FitSettings& settings = parse_(fit.variant);
  const SweepData& data = data_for(settings);
  Model model = settings.model(fit.inputs, data.outputs, fit.seed, fit.final_rows);
  data.dress(model);
  Method method = settings.method(model, settings.loss.build(data.loss), fit.rows,
                                  conditions_of(settings).stopping_share > 0);
  return {.model = std::move(model),
          .loss = std::move(method.loss),
          .optimizer = method.optimizer,
          .fit = std::move(method.fit),
          .clip_norm = settings.run.clip_norm,
          .frozen = settings.trainer_options().frozen};
}

void Experiment::show(const SweepProgress& progress) {
  if (!std::exchange(has_begun_, true)) {
    catch_interrupts();
    const Placement& placement = progress.placement;
    say("{}data     {} rows\n", first_->description, samples().rows());
    say("device   {} ({}){}{}\n", to_string(placement.device), placement.hardware, describe_ranks(),
        placement.reason.empty() ? "" : "; " + placement.reason);
    say("run      {} models\n", progress.models);
  }
  if (progress.done == progress.models) {
    meter_.erase();
  } else if (progress.done > 0) {
    meter_.draw(static_cast<double>(progress.done) / static_cast<double>(progress.models),
                fmt::format("{} of {} models", progress.done, progress.models));
  }
}

}  // namespace lamina::cli
