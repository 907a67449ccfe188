// What each command puts in its report.

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <ranges>

#include "experiment.h"
#include "interrupt.h"
#include "review.h"
#include "standings.h"

namespace lamina::cli {
namespace {

HtmlReport page_for(const FitSettings& settings, std::string subtitle) {
  const Source& source = settings.data.train;
  const std::string file = std::filesystem::path(source.data).filename();
  const std::string origin = file == "-" ? "standard input" : file;
  return HtmlReport(source.targets.empty() ? "A model of " + origin
                                           : fmt::format("Predicting {} from {}",
                                                         fmt::join(source.targets, ", "), origin),
                    std::move(subtitle));
}

std::string outline_of(const Model& model, const Loss& loss) {
  return fmt::format("{} with {} loss; {} parameters", to_string(model.layers()), name(loss),
                     model.parameter_count());
}

/// This process's arguments, as a shell would take them.
std::string command_line() {
  std::ifstream arguments("/proc/self/cmdline");
  std::string line = "lamina";
  std::string argument;
  std::getline(arguments, argument, '\0');
  while (std::getline(arguments, argument, '\0')) line += ' ' + shell_word(argument);
  return line;
}

/// The diagnosis may have been turned off, or have spared a large model.
void add_layers(HtmlReport& page, const std::optional<Diagnosis>& diagnosis, const Model& model,
                const DataView& train) {
  constexpr Index most_parameters = Index{1} << 26;
  if (diagnosis && !diagnosis->layers.empty()) {
    page.add_layers(diagnosis->layers);
  } else if (model.parameter_count() <= most_parameters) {
    page.add_layers(inspect_layers(model, train));
  }
}

/// About how many times a fit used a weight, with allowances for each row and each step.
double work_of(const Model& model, const History& history, Index rows) {
  constexpr Index weights_for_a_row = 500;
  constexpr Index rows_for_a_step = 16;
  return static_cast<double>(rows * std::ssize(history.epochs) + rows_for_a_step * history.steps) *
         static_cast<double>(model.parameter_count() + weights_for_a_row);
}

/// A learning curve takes six times the fits, so only a small job gets one unasked.
void add_learning_curve(HtmlReport& page, double work, bool replaced_init,
                        const std::function<Curve()>& trace) {
  constexpr double most_work = 2e10;  // A second or two, on two cores.
  const auto explain = [&](std::string_view why) {
    page.add_plots("Learning curve", {}, fmt::format("Left out: {}.", why));
  };
  if (interrupt() != 0) return explain("the run was interrupted");
  if (work > most_work)
    return explain("it would take several more fits of this size. The curve command draws it");
  // Its fits would start from weights that have seen all the training rows.
  if (replaced_init) return explain("the trained model has replaced the starting weights");
  try {
    page.add_curves(std::array{trace()});
  } catch (const Error& error) {
    explain(error.what());
  }
}

Curve learning_curve_of(const Review::Fit& fit) {
  if (!fit.data.validation()) refuse("it needs validation rows");
  const FitSettings& s = fit.settings;
  const TrainerOptions trainer = s.trainer_options();
  const Design design = [&](const FitContext& context) {
    Model model =
        s.model(context.inputs, fit.model.outputs(), context.seed, fit.data.train().rows());
    model.set_scaling(fit.model.feature_scaling(), fit.model.target_scaling());
    Method method = s.method(model, fit.method.loss, context.rows, true);
    method.fit.checkpoints.reset();
    return Candidate{std::move(model),  method.loss,   method.optimizer, method.fit, 0,
                     trainer.clip_norm, trainer.frozen};
  };
  const SampleOptions as_they_are = {
      .classes = std::holds_alternative<CrossEntropy>(fit.method.loss) ? fit.model.outputs() : 0,
      .scale_features = false,
      .scale_targets = false};
  return learning_curve(
      {fit.data.train(), as_they_are}, {}, design,
      {.validation = Samples(*fit.data.validation(), as_they_are),
       .conditions = {fit.placement.device, trainer.precision, trainer.path, trainer.seed},
       .should_stop = [] { return interrupt() != 0; }});
}

std::vector<Setting> facts_of(const Review::Fit& fit) {
  const Index batch = fit.method.fit.batch_size;
  return {{"Model", outline_of(fit.model, fit.method.loss)},
          {"Data", fmt::format("{} training rows of {} features", fit.data.train().rows(),
                               fit.model.inputs())},
          {"Training", fmt::format("{} epochs in batches of {} rows", fit.history.epochs.size(),
                                   batch == FitOptions::all_rows ? "all" : std::to_string(batch))},
          {"Device", describe(fit.placement)}};
}

}  // namespace

void Review::finish(HtmlReport& page, std::vector<Setting> facts) const {
  facts.push_back({"Command", command_line()});
  page.add_settings("The run", facts);
  page.save(path_);
  say("report   {}\n", path_);
}

void Review::report(const Fit& fit, const Scores& scores,
                    const std::optional<Diagnosis>& diagnosis) const {
  if (!reports()) return;
  HtmlReport page = page_for(fit.settings, outline_of(fit.model, fit.method.loss));
  std::vector<DataView> parts = {fit.data.train()};
  if (fit.data.validation()) parts.push_back(*fit.data.validation());
  if (fit.data.test()) parts.push_back(*fit.data.test());
  std::vector<NamedMetrics> cards;
  for (const auto& [score, part] : std::views::zip(scores, parts))
    cards.push_back(
        {score.first == "train" ? "training" : score.first, score.second.metrics(), part.rows()});
  page.add_scores(cards);
  if (diagnosis) page.add_diagnosis(*diagnosis);
  page.add_history(fit.history);
  page.add_predictions(fit.model, parts.back(), cards.back().name);
  add_learning_curve(page, work_of(fit.model, fit.history, fit.data.train().rows()),
                     is_same_file(fit.settings.out, fit.settings.init),
                     [&] { return learning_curve_of(fit); });
  add_layers(page, diagnosis, fit.model, fit.data.train());
  std::vector<Setting> facts = facts_of(fit);
  facts.push_back(
      {"Time", fmt::format("{} steps in {:.2f} s", fit.history.steps, fit.history.seconds)});
  finish(page, std::move(facts));
}

void Review::report(const Fit& fit, const Error& failure) const {
  if (!reports() || failure.kind() != ErrorKind::diverged) return;
  try {
    HtmlReport page = page_for(fit.settings, outline_of(fit.model, fit.method.loss));
    const Diagnosis diagnosis = lamina::diagnose(
        fit.model, fit.history, fit.data.train(),
        {.failure = failure,
         .inspect = {.loss = fit.method.loss, .threads = fit.placement.device.threads}});
    page.add_diagnosis(diagnosis);
    page.add_history(fit.history);
    page.add_layers(diagnosis.layers);
    finish(page, facts_of(fit));
  } catch (const Error& error) {
    say("warning  there is no report: {}\n", error.what());
  }
}

void Review::report(const FitSettings& settings, const Experiment& experiment,
                    const SweepResult& result, const Scores& scores,
                    const std::optional<Diagnosis>& diagnosis) const {
  if (!reports()) return;
  std::vector<Setting> facts = {{"Sweep", describe(result)}};
  if (!result.winner) {
    HtmlReport page = page_for(settings, "The sweep has no winner");
    page.add_ranking(result);
    return finish(page, std::move(facts));
  }
  const Winner& winner = *result.winner;
  const Model& model = winner.model;
  const Evaluation& best = result.ranking.front();
  SweepOptions options = experiment.options();
  std::optional<Dataset> test;
  if (options.test) test = options.test->encoded_for(model, *model.loss());

  HtmlReport page = page_for(settings, "The winner: " + outline_of(model, *model.loss()));
  std::vector<NamedMetrics> cards = {
      {"training", scores.front().second.metrics(), winner.train.features.rows()},
      {result.folds > 1 ? "cross-validation" : "validation", best.validation.mean}};
  if (test) cards.push_back({"test", scores.back().second.metrics(), test->features.rows()});
  page.add_scores(cards);
  if (diagnosis) page.add_diagnosis(*diagnosis);
  page.add_ranking(result);
  page.add_curves(validation_curves(result));
  options.test.reset();
  options.on_progress = {};
  const double work =
      work_of(model, winner.history, best.rows) * static_cast<double>(best.fits.size());
  const auto init = std::ranges::find(best.variant.settings, "init", &Setting::name);
  const bool replaced_init =
      is_same_file(settings.out, init == best.variant.settings.end() ? settings.init : init->value);
  add_learning_curve(page, work, replaced_init, [&] {
    return learning_curve(experiment.samples(), best.variant, experiment.design(), options);
  });
  page.add_history(winner.history);
  page.add_predictions(model, test ? *test : winner.train, test ? "test" : "training");
  add_layers(page, diagnosis, model, winner.train);
  facts.push_back({"Winner", outline_of(model, *model.loss())});
  if (!best.variant.settings.empty()) facts.push_back({"Its options", as_options(best.variant)});
  facts.push_back({"Device", describe(winner.placement)});
  finish(page, std::move(facts));
}

void Review::report(const FitSettings& settings, const Curve& curve) const {
  if (!reports()) return;
  HtmlReport page = page_for(settings, "Scores against " + curve.setting);
  page.add_curves({&curve, 1});
  finish(page, {{"Models", describe(curve)}});
}

}  // namespace lamina::cli
