#include <algorithm>
#include <cmath>
#include <utility>

#include "columns.h"
#include "commands.h"
#include "common.h"
#include "fit_settings.h"
#include "interrupt.h"
#include "progress.h"
#include "review.h"
#include "scorecard.h"

namespace lamina::cli {
namespace {

struct TrainSettings : FitSettings {
  Review review;
  bool json = false;
};

void declare_train(CLI::App& app, TrainSettings& s) {
  s.declare(app);
  s.run.declare_checkpoints(app);
  app.add_option("--out", s.out, "Save the model here, as safetensors")->type_name("FILE");
  s.review.declare(app);
  add_json_flag(app, s.json);
}

/// Refuses all that can be refused before the data is read.
void check_options(const TrainSettings& s) {
  static_cast<void>(s.run.over(s.run.plain(), s.data.validates()));
  static_cast<void>(s.optimizer.build());
  std::vector<std::string> inputs = s.data.paths();
  if (!s.out.empty()) check_writable(s.out, inputs);
  s.review.check(s, {s.out, s.run.checkpoint});
  if (s.run.checkpoint.empty()) return;
  inputs.push_back(s.init);
  check_writable(s.run.checkpoint, inputs);
  if (is_same_file(s.out, s.run.checkpoint)) refuse("--out and --checkpoint need a file each");
}

void warn_of_squashed_logits(const Model& model, const Loss& loss) {
  const auto* last = std::get_if<Activation>(&model.layers().back());
  if (!classifies(loss) || last == nullptr || last->kind == ActivationKind::identity) return;
  say("warning  {} takes logits, but the network ends in {}; leave that out\n", name(loss),
      to_string({*last}));
}

/// `finished`, if given, keeps up with the epochs, so that they outlive a fit that fails.
History fit_aloud(Trainer& trainer, const Model& model, const DataView& train, FitOptions options,
                  std::vector<Epoch>* finished) {
  ProgressBar bar(options.epochs);
  bool has_begun = false;
  catch_interrupts();
  options.should_stop = [] { return interrupt() != 0; };
  options.on_progress = [&](const Progress& progress) {
    if (!std::exchange(has_begun, true)) {
      say("data     {} rows of {} features{}\n", train.rows(), model.inputs(),
          options.validation ? fmt::format(", and {} to validate", options.validation->rows())
                             : "");
      say("model    {} with {} loss; {} parameters{}\n", to_string(model.layers()),
          name(*model.loss()), model.parameter_count(),
          scales_features(model) ? "; standardised data" : "");
      say("device   {}\n", describe(*trainer.placement()));
      say("run      up to {} epochs of {} batches\n", progress.epochs, progress.batches);
      if (options.checkpoints && options.checkpoints->resume) {
        say("resume   {}\n", progress.epoch == 1
                                 ? "there is no checkpoint yet, so from the start"
                                 : fmt::format("after epoch {}", progress.epoch - 1));
      }
      bar.start_after(progress.epoch - 1);
    }
    bar.show(progress);
    if (finished) finished->append_range(progress.finished.subspan(finished->size()));
  };
  History history = trainer.fit(train, options);
  if (has_begun) bar.show(history.epochs);
  return history;
}

Scores score(const Model& model, const TrainingData& data, const PredictorOptions& where) {
  const Predictor predictor(model, where);
  Scores scores = {{"train", {model, predictor, data.train()}}};
  if (data.validation()) scores.push_back({"validation", {model, predictor, *data.validation()}});
  if (data.test()) scores.push_back({"test", {model, predictor, *data.test()}});
  return scores;
}

void report_json(const Placement& placement, const History& history, const Scores& scores,
                 const std::optional<Diagnosis>& diagnosis) {
  Json result = to_json(placement);
  result["steps"] = history.steps;
  result["train_seconds"] = history.seconds;
  result["kept_epoch"] = history.kept_epoch;
  result["resumed_epochs"] = history.resumed_epochs;
  result["stopped"] = history.stopped;
  for (const auto& [part, card] : scores) result[part] = card.json();
  add_to(result, diagnosis);
  result["history"] = Json::array();
  for (const Epoch& epoch : history.epochs) {
    Json entry = {{"epoch", epoch.number}, {"rate", epoch.rate}, {"seconds", epoch.seconds}};
    entry.update(to_json(epoch.train));
    if (epoch.validation) entry["validation"] = to_json(*epoch.validation);
    result["history"].push_back(std::move(entry));
  }
  print(result);
}

void report_text(const History& history, const Scores& scores, const std::string& out) {
  fmt::print("{} steps in {:.2f} s; kept epoch {} of {}\n", history.steps, history.seconds,
             history.kept_epoch, history.epochs.size());
  for (const auto& [part, card] : scores) fmt::print("{:<12}{}\n", part, card.line());
  fmt::print("{}", scores.back().second.confusion());
  if (!out.empty()) fmt::print("{:<12}{}\n", "saved", out);
}

void train(const TrainSettings& s) {
  check_options(s);
  TrainerOptions trainer_options = s.trainer_options();
  trainer_options.communicator = communicator();

  TrainingData data(s.data, s.needs());
  const auto rows = static_cast<Index>(
      std::ceil(static_cast<double>(data.all().rows()) * (1 - s.data.held_out_share())));
  Model model = s.model(data.inputs(), data.outputs(), s.run.seed, rows);
  Method method = s.method(model, data.loss(), rows, s.data.validates());
  std::optional<Trainer> trainer(std::in_place, model, method.loss, method.optimizer,
                                 trainer_options);
  data.prepare(model, *trainer);
  method.fit.validation = data.validation();

  warn_of_squashed_logits(model, method.loss);
  History history;
  try {
    history = fit_aloud(*trainer, model, data.train(), method.fit,
                        s.review.reports() ? &history.epochs : nullptr);
  } catch (const Error& error) {
    const Placement placement = trainer->placement().value_or(Placement());
    if (leads()) s.review.report({s, data, model, method, history, placement}, error);
    throw;
  }
  const Placement placement = *trainer->placement();
  trainer.reset();  // Scoring may need the memory that it holds.
  if (!leads()) return;
  const Scores scores =
      score(model, data, {placement.device, placement.precision, trainer_options.path});
  const Review::Fit fit = {s, data, model, method, history, placement};
  if (!std::isfinite(scores.front().second.loss())) {
    s.review.report(fit, scores, s.review.diagnose(fit, scores));
    throw Error(ErrorKind::diverged, fmt::format("training diverged in the last step of epoch {}; "
                                                 "most likely the learning rate is too high",
                                                 history.kept_epoch));
  }
  if (!s.out.empty()) model.save(s.out);

  const auto diagnosis = s.review.diagnose(fit, scores);
  if (s.json) {
    report_json(placement, history, scores, diagnosis);
  } else {
    report_text(history, scores, s.out);
    print(diagnosis);
  }
  s.review.report(fit, scores, diagnosis);
  if (history.stopped) throw Interrupted();
}

}  // namespace

void add_train(CLI::App& app) { add_command(app, "train", "Train a model", declare_train, train); }

}  // namespace lamina::cli
