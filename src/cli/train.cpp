#include <algorithm>
#include <cmath>
#include <utility>

#include "columns.h"
#include "commands.h"
#include "common.h"
#include "interrupt.h"
#include "progress.h"
#include "recipe.h"
#include "run_options.h"
#include "scorecard.h"
#include "training_data.h"

namespace lamina::cli {
namespace {

struct TrainSettings {
  DataOptions data;

  NetworkOptions network;
  std::string init, freeze;
  LossOptions loss;
  OptimizerOptions optimizer;
  RunOptions run;

  Hardware hardware;
  std::string out;
  bool json = false;
};

void declare_train(CLI::App& app, TrainSettings& s) {
  s.data.declare(app);
  s.network.declare(app);
  app.add_option("--init", s.init, "Starting weights, as safetensors with nn.Sequential's names")
      ->type_name("FILE")
      ->excludes("--initializer")
      ->group("Network");
  app.add_option("--freeze", s.freeze, "Positions of layers to leave as they are, as in 0,2")
      ->group("Network");
  s.loss.declare(app);
  s.optimizer.declare(app);

  s.run.declare(app);
  s.hardware.declare(app);
  app.add_option("--out", s.out, "Save the model here, as safetensors")->type_name("FILE");
  add_json_flag(app, s.json);
}

/// Refuses all that can be refused before the data is read.
void check_options(const TrainSettings& s) {
  static_cast<void>(s.run.over(s.run.plain(), s.data.validates()));
  static_cast<void>(s.optimizer.build());
  std::vector<std::string> inputs = s.data.paths();
  if (!s.out.empty()) check_writable(s.out, inputs);
  if (s.run.checkpoint.empty()) return;
  inputs.push_back(s.init);
  check_writable(s.run.checkpoint, inputs);
  namespace fs = std::filesystem;
  if (!s.out.empty() && fs::weakly_canonical(fs::absolute(s.out)) ==
                            fs::weakly_canonical(fs::absolute(s.run.checkpoint)))
    refuse("--out and --checkpoint need a file each");
}

struct Method {
  Loss loss;
  Optimizer optimizer;
  FitOptions fit;
};

/// The default recipe's rate would undo starting weights, so they go without it.
Method choose_method(const TrainSettings& s, const Model& model, Loss loss, Index rows) {
  const bool validates = s.data.validates();
  if (!s.optimizer.name.empty() || !s.init.empty())
    return {loss, s.optimizer.build(), s.run.over(s.run.plain(), validates)};
  auto* entropy = std::get_if<CrossEntropy>(&loss);
  if (entropy != nullptr && s.loss.name.empty() && !s.loss.label_smoothing)
    entropy->label_smoothing = default_cross_entropy(model.outputs()).label_smoothing;
  const Regimen usual = default_regimen(model, rows, s.run.batch_rows(), s.run.epochs);
  return {loss, s.optimizer.build(usual.optimizer), s.run.over(usual.fit, validates)};
}

void warn_of_squashed_logits(const Model& model, const Loss& loss) {
  const auto* last = std::get_if<Activation>(&model.layers().back());
  if (!classifies(loss) || last == nullptr || last->kind == ActivationKind::identity) return;
  fmt::print(stderr, "warning  {} takes logits, but the network ends in {}; leave that out\n",
             name(loss), to_string({*last}));
}

History fit_aloud(Trainer& trainer, const Model& model, const DataView& train, FitOptions options) {
  ProgressBar bar(options.epochs);
  bool has_begun = false;
  catch_interrupts();
  options.should_stop = [] { return interrupt() != 0; };
  options.on_progress = [&](const Progress& progress) {
    if (!std::exchange(has_begun, true)) {
      fmt::print(stderr, "data     {} rows of {} features{}\n", train.rows(), model.inputs(),
                 options.validation
                     ? fmt::format(", and {} to validate", options.validation->rows())
                     : "");
      fmt::print(stderr, "model    {} with {} loss; {} parameters{}\n", to_string(model.layers()),
                 name(*model.loss()), model.parameter_count(),
                 scales_features(model) ? "; standardised data" : "");
      fmt::print(stderr, "device   {}\n", describe(*trainer.placement()));
      fmt::print(stderr, "run      up to {} epochs of {} batches\n", progress.epochs,
                 progress.batches);
      if (options.checkpoints && options.checkpoints->resume) {
        fmt::print(stderr, "resume   {}\n",
                   progress.epoch == 1 ? "there is no checkpoint yet, so from the start"
                                       : fmt::format("after epoch {}", progress.epoch - 1));
      }
      bar.start_after(progress.epoch - 1);
    }
    bar.show(progress);
  };
  History history = trainer.fit(train, options);
  if (has_begun) bar.show(history.epochs);
  return history;
}

using Scores = std::vector<std::pair<std::string, Scorecard>>;

Scores score(const Model& model, const TrainingData& data, const PredictorOptions& where) {
  const Predictor predictor(model, where);
  Scores scores = {{"train", {model, predictor, data.train()}}};
  if (data.validation()) scores.push_back({"validation", {model, predictor, *data.validation()}});
  if (data.test()) scores.push_back({"test", {model, predictor, *data.test()}});
  return scores;
}

void report_json(const Placement& placement, const History& history, const Scores& scores) {
  Json result = to_json(placement);
  result["steps"] = history.steps;
  result["train_seconds"] = history.seconds;
  result["kept_epoch"] = history.kept_epoch;
  result["resumed_epochs"] = history.resumed_epochs;
  result["stopped"] = history.stopped;
  for (const auto& [part, card] : scores) result[part] = card.json();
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
  const TrainerOptions trainer_options = {
      s.hardware.device(), s.hardware.precision(), s.hardware.path(),
      s.run.seed,          s.run.clip_norm,        numbers<Index>(s.freeze, "--freeze")};

  TrainingData data(s.data, {s.loss, s.network.layers.empty() ? "out" : s.network.layers, s.init,
                             s.run.seed, trainer_options.device.threads});
  const auto rows = static_cast<Index>(
      std::ceil(static_cast<double>(data.all().rows()) * (1 - s.data.held_out_share())));
  Model model = s.network.build(data.inputs(), data.outputs(), s.run.seed, rows);
  if (!s.init.empty()) model.load_tensors(s.init);
  Method method = choose_method(s, model, data.loss(), rows);
  std::optional<Trainer> trainer(std::in_place, model, method.loss, method.optimizer,
                                 trainer_options);
  data.prepare(model, *trainer);
  method.fit.validation = data.validation();

  warn_of_squashed_logits(model, method.loss);
  const History history = fit_aloud(*trainer, model, data.train(), method.fit);
  const Placement placement = *trainer->placement();
  trainer.reset();  // Scoring may need the memory that it holds.
  const Scores scores =
      score(model, data, {placement.device, placement.precision, trainer_options.path});
  if (!std::isfinite(scores.front().second.loss())) {
    throw Error(ErrorKind::diverged, fmt::format("training diverged in the last step of epoch {}; "
                                                 "most likely the learning rate is too high",
                                                 history.kept_epoch));
  }
  if (!s.out.empty()) model.save(s.out);

  if (s.json) {
    report_json(placement, history, scores);
  } else {
    report_text(history, scores, s.out);
  }
  if (history.stopped) throw Interrupted();
}

}  // namespace

void add_train(CLI::App& app) { add_command(app, "train", "Train a model", declare_train, train); }

}  // namespace lamina::cli
