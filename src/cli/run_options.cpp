#include "run_options.h"

#include <algorithm>

#include "common.h"
#include "recipe.h"

namespace lamina::cli {

void RunOptions::declare(CLI::App& app) {
  const std::string run = "The run (defaults go with --optimizer; without it, the recipe chooses)";
  add_number<Index>(app, "--epochs", epochs, "The most passes over the data [100]")->group(run);
  app.add_option("--batch-size", batch_size, "Rows in a step, or all [256]")->group(run);
  add_number<Index>(app, "--patience", patience,
                    "Stop after this many epochs with no better validation loss, and keep\n"
                    "the best; 0 keeps the last [a tenth of the epochs, at least 10]")
      ->group(run);
  app.add_option("--schedule", schedule,
                 "constant, step:EPOCHS:FACTOR, cosine:FLOOR or\nplateau:PATIENCE:FACTOR:THRESHOLD "
                 "[constant]")
      ->group(run);
  add_number<Index>(app, "--warmup-steps", warmup, "Steps over which the rate climbs [0]")
      ->group(run);
  add_number<double>(app, "--clip-norm", clip_norm, "Clip gradients to this global norm")
      ->group(run);
  app.add_flag("--no-shuffle", no_shuffle, "Take the rows in the file's order")->group(run);
  add_number<std::uint64_t>(app, "--seed", seed, "For weights, split, shuffles and dropout [0]")
      ->group(run);
}

void RunOptions::declare_checkpoints(CLI::App& app) {
  const std::string saving = "Checkpoints";
  CLI::Option* file =
      app.add_option("--checkpoint", checkpoint, "Keep the whole state of training here")
          ->type_name("FILE")
          ->group(saving);
  add_number<double>(app, "--checkpoint-seconds", checkpoint_seconds,
                     "The least time between two; 0 saves after every epoch [1]")
      ->needs(file)
      ->group(saving);
  app.add_flag("--resume", resume, "Carry on from the checkpoint, if there is one yet")
      ->needs(file)
      ->group(saving);
}

std::optional<Index> RunOptions::batch_rows() const {
  if (batch_size.empty()) return std::nullopt;
  const std::string size = simplified(batch_size);
  if (size == "all") return FitOptions::all_rows;
  const auto rows = number<Index>(size, "--batch-size");
  if (rows < 1) refuse("--batch-size must be at least 1, or all, not {}", size);
  return rows;
}

FitOptions RunOptions::plain() const {
  const Index count = epochs.value_or(100);
  return {.epochs = count, .patience = std::max<Index>(10, count / 10)};
}

FitOptions RunOptions::over(FitOptions usual, bool validates) const {
  usual.epochs = epochs.value_or(usual.epochs);
  if (usual.epochs < 1) refuse("--epochs must be at least 1, not {}", usual.epochs);
  usual.batch_size = batch_rows().value_or(usual.batch_size);
  usual.shuffle = !no_shuffle;
  usual.patience = patience.value_or(validates ? usual.patience : 0);
  if (!schedule.empty()) usual.schedule = parse_schedule(schedule);
  usual.warmup_steps = warmup.value_or(usual.warmup_steps);
  if (!checkpoint.empty()) usual.checkpoints = {checkpoint, resume, checkpoint_seconds};
  return usual;
}

}  // namespace lamina::cli
