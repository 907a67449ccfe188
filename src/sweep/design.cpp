#include "lamina/recipe.h"
#include "lamina/sweep.h"

namespace lamina {

Model FitContext::model(std::string_view layers, Initializer initializer) const {
  initializer.seed = seed;
  return {inputs,
          layers.empty() ? default_layers(final_rows, outputs) : parse_layers(layers, outputs),
          initializer};
}

Candidate default_candidate(const FitContext& fit, std::string_view layers) {
  Candidate candidate = {fit.model(layers)};
  const Regimen usual = default_regimen(candidate.model, fit.rows);
  candidate.optimizer = usual.optimizer;
  candidate.fit = usual.fit;
  if (fit.has_classes) {
    const bool is_one_logit = candidate.model.outputs() == 1;
    candidate.loss = is_one_logit ? Loss(BCEWithLogits{}) : default_cross_entropy(fit.outputs);
  }
  return candidate;
}

}  // namespace lamina
