#include "fit_settings.h"

namespace lamina::cli {

void FitSettings::declare(CLI::App& app) {
  data.declare(app);
  network.declare(app);
  app.add_option("--init", init, "Starting weights, as safetensors with nn.Sequential's names")
      ->type_name("FILE")
      ->excludes("--initializer")
      ->group("Network");
  app.add_option("--frozen", frozen, "Positions of layers to leave as they are, as in 0,2")
      ->group("Network");
  loss.declare(app);
  optimizer.declare(app);
  run.declare(app);
  hardware.declare(app);
}

DataNeeds FitSettings::needs() const {
  return {loss, network.layers.empty() ? "out" : network.layers, init, run.seed,
          hardware.device().threads};
}

TrainerOptions FitSettings::trainer_options() const {
  return {hardware.device(), hardware.precision(), hardware.path(),
          run.seed,          run.clip_norm,        numbers<Index>(frozen, "--frozen")};
}

Model FitSettings::model(Index inputs, Index outputs, std::uint64_t seed, Index rows) const {
  Model built = network.build(inputs, outputs, seed, rows);
  if (!init.empty()) built.load_tensors(init);
  return built;
}

// The default recipe's rate would undo starting weights, so they go without it.
Method FitSettings::method(const Model& model, Loss chosen, Index rows, bool validates) const {
  if (!optimizer.name.empty() || !init.empty())
    return {chosen, optimizer.build(), run.over(run.plain(), validates)};
  auto* entropy = std::get_if<CrossEntropy>(&chosen);
  if (entropy != nullptr && loss.name.empty() && !loss.label_smoothing)
    entropy->label_smoothing = default_cross_entropy(model.outputs()).label_smoothing;
  const Regimen usual = default_regimen(model, rows, run.batch_rows(), run.epochs);
  return {chosen, optimizer.build(usual.optimizer), run.over(usual.fit, validates)};
}

}  // namespace lamina::cli
