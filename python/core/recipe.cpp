#include "recipe.h"

#include "lamina/recipe.h"

namespace lamina::python {

Recipe::Recipe(const Settings& settings)
    : layers_(settings.find<std::string>("layers").value_or("")),
      initializer_(settings.initializer()),
      loss_(settings.loss()),
      optimizer_(settings.optimizer()),
      lr_(settings.find<double>("lr")),
      weight_decay_(settings.find<double>("weight_decay")),
      epochs_(settings.find<Index>("epochs")),
      batch_size_(settings.batch_size()),
      patience_(settings.find<Index>("patience")),
      schedule_(settings.schedule()),
      warmup_steps_(settings.find<Index>("warmup_steps")),
      clip_norm_(settings.find<double>("clip_norm").value_or(0)) {}

Candidate Recipe::candidate(FitContext fit, const Conditions& conditions) const {
  if (fit.has_classes && loss_ && std::holds_alternative<BCEWithLogits>(*loss_)) fit.outputs = 1;
  Candidate made = default_candidate(fit, layers_);
  if (initializer_.scheme != Initializer().scheme) made.model = fit.model(layers_, initializer_);
  const Regimen usual = default_regimen(made.model, fit.rows, batch_size_, epochs_);
  made.loss = loss_.value_or(made.loss);
  made.optimizer = optimizer_.value_or(usual.optimizer);
  std::visit(
      [&](auto& optimizer) {
        optimizer.lr = lr_.value_or(optimizer.lr);
        optimizer.weight_decay = weight_decay_.value_or(optimizer.weight_decay);
      },
      made.optimizer);
  made.fit = usual.fit;
  made.fit.patience = patience_.value_or(conditions.stopping_share > 0 ? usual.fit.patience : 0);
  made.fit.schedule = schedule_.value_or(usual.fit.schedule);
  made.fit.warmup_steps = warmup_steps_.value_or(usual.fit.warmup_steps);
  made.clip_norm = clip_norm_;
  return made;
}

}  // namespace lamina::python
