#include <algorithm>
#include <cmath>
#include <utility>

#include "columns.h"
#include "commands.h"
#include "common.h"
#include "progress.h"
#include "recipe.h"
#include "training_data.h"

namespace lamina::cli {
namespace {

struct TrainSettings {
  DataOptions data;

  NetworkOptions network;
  std::string init, freeze;
  LossOptions loss;
  OptimizerOptions optimizer;
  double clip_norm = 0;
  std::string schedule = "constant";
  Index warmup = 0;

  Index epochs = 100;
  std::string batch_size = "256";
  std::optional<Index> patience;
  bool no_shuffle = false;
  std::uint64_t seed = 0;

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

  const std::string run = "The run";
  add_number<Index>(app, "--epochs", s.epochs, "The most passes over the data [100]")->group(run);
  app.add_option("--batch-size", s.batch_size, "Rows in a step, or all [256]")->group(run);
  add_number<Index>(app, "--patience", s.patience,
                    "Stop after this many epochs with no better validation loss, and keep\n"
                    "the best; 0 keeps the last [a tenth of the epochs, at least 10]")
      ->group(run);
  app.add_option("--schedule", s.schedule,
                 "constant, step:EPOCHS:FACTOR, cosine:FLOOR or\nplateau:PATIENCE:FACTOR:THRESHOLD "
                 "[constant]")
      ->group(run);
  add_number<Index>(app, "--warmup", s.warmup, "Steps over which the rate climbs [0]")->group(run);
  add_number<double>(app, "--clip-norm", s.clip_norm, "Clip gradients to this global norm")
      ->group(run);
  app.add_flag("--no-shuffle", s.no_shuffle, "Take the rows in the file's order")->group(run);
  add_number<std::uint64_t>(app, "--seed", s.seed, "For weights, split, shuffles and dropout [0]")
      ->group(run);

  s.hardware.declare(app);
  app.add_option("--out", s.out, "Save the model here, as safetensors")->type_name("FILE");
  add_json_flag(app, s.json);
}

FitOptions fit_options(const TrainSettings& s) {
  const std::string size = simplified(s.batch_size);
  const Index batch_size =
      size == "all" ? FitOptions::all_rows : number<Index>(size, "--batch-size");
  if (size != "all" && batch_size < 1)
    refuse("--batch-size must be at least 1, or all, not {}", size);
  if (s.epochs < 1) refuse("--epochs must be at least 1, not {}", s.epochs);
  const bool validates = s.data.validates();
  return {.epochs = s.epochs,
          .batch_size = batch_size,
          .shuffle = !s.no_shuffle,
          .patience = s.patience.value_or(validates ? std::max<Index>(10, s.epochs / 10) : 0),
          .schedule = parse_schedule(s.schedule),
          .warmup_steps = s.warmup};
}

void warn_of_squashed_logits(const Model& model, const Loss& loss) {
  const auto* last = std::get_if<Activation>(&model.layers().back());
  if (!classifies(loss) || last == nullptr || last->kind == ActivationKind::identity) return;
  fmt::print(stderr, "warning  {} takes logits, but the network ends in {}; leave that out\n",
             name(loss), to_string({*last}));
}

History fit_aloud(Trainer& trainer, const Model& model, const DataView& train, FitOptions options) {
  ProgressBar bar(options.epochs);
  options.on_progress = [&](const Progress& progress) {
    if (progress.epoch == 1 && progress.batch == 0) {
      fmt::print(stderr, "data     {} rows of {} features{}\n", train.rows(), model.inputs(),
                 options.validation
                     ? fmt::format(", and {} to validate", options.validation->rows())
                     : "");
      fmt::print(stderr, "model    {} with {} loss; {} parameters{}\n", to_string(model.layers()),
                 name(*model.loss()), model.parameter_count(),
                 scales_features(model) ? "; standardised data" : "");
      fmt::print(stderr, "device   {}\n", describe(*trainer.placement()));
    }
    bar.show(progress);
  };
  History history = trainer.fit(train, options);
  bar.show(history.epochs);
  return history;
}

using Scores = std::vector<std::pair<std::string, Metrics>>;

void report_json(const Placement& placement, const History& history, const Scores& scores) {
  Json result = to_json(placement);
  result["steps"] = history.steps;
  result["train_seconds"] = history.seconds;
  result["kept_epoch"] = history.kept_epoch;
  for (const auto& [part, metrics] : scores) result[part] = to_json(metrics);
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
  for (const auto& [part, metrics] : scores) fmt::print("{:<12}{}\n", part, describe(metrics));
  if (!out.empty()) fmt::print("{:<12}{}\n", "saved", out);
}

void train(const TrainSettings& s) {
  // All that can be refused without the data comes before reading it.
  FitOptions options = fit_options(s);
  const Optimizer optimizer = s.optimizer.build();
  const TrainerOptions trainer_options = {
      s.hardware.device(), s.hardware.precision(),
      s.hardware.path(),   s.seed,
      s.clip_norm,         numbers<Index>(s.freeze, "--freeze")};
  if (!s.out.empty()) check_writable(s.out, s.data.paths());

  TrainingData data(s.data,
                    {s.loss, s.network.layers, s.init, s.seed, trainer_options.device.threads});
  const Loss& loss = data.loss();
  Model model = s.network.build(data.inputs(), data.outputs(), s.seed);
  if (!s.init.empty()) model.load_tensors(s.init);
  Trainer trainer(model, loss, optimizer, trainer_options);
  data.prepare(model, trainer);
  const DataView rows = data.train();
  options.validation = data.validation();

  warn_of_squashed_logits(model, loss);
  const History history = fit_aloud(trainer, model, rows, options);
  Scores scores = {{"train", trainer.evaluate(rows)}};
  if (!std::isfinite(scores.front().second.loss)) {
    throw Error(ErrorKind::diverged, fmt::format("training diverged in the last step of epoch {}; "
                                                 "most likely the learning rate is too high",
                                                 history.kept_epoch));
  }
  if (options.validation) scores.emplace_back("validation", trainer.evaluate(*options.validation));
  if (data.test()) scores.emplace_back("test", trainer.evaluate(*data.test()));
  if (!s.out.empty()) model.save(s.out);

  if (s.json) {
    report_json(*trainer.placement(), history, scores);
  } else {
    report_text(history, scores, s.out);
  }
}

}  // namespace

void add_train(CLI::App& app) { add_command(app, "train", "Train a model", declare_train, train); }

}  // namespace lamina::cli
