// The figures here were chosen on 18 public tables of 150 to 8,000 rows; see docs/performance.md.

#include "lamina/recipe.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "model/model_state.h"
#include "train/itinerary.h"

namespace lamina {
namespace {

constexpr Index few_rows = 1000;

}  // namespace

std::vector<Layer> default_layers(Index rows, Index outputs) {
  if (rows < few_rows)
    return {Linear{128}, ReLU{}, Dropout{0.2f}, Linear{64}, ReLU{}, Linear{outputs}};
  return {Linear{128}, ELU(), Dropout{0.1f}, Linear{64}, ELU(), Linear{outputs}};
}

CrossEntropy default_cross_entropy(Index classes) {
  // With two classes it gains nothing, and would overstate the chance of a rare event.
  return {.label_smoothing = classes > 2 ? 0.03f : 0};
}

Regimen default_regimen(const Model& model, Index rows, std::optional<Index> batch_size,
                        std::optional<Index> epochs) {
  constexpr Index usual_steps = 1500;
  constexpr Index grain = 16;  // A whole number of vectors on any CPU.
  require(rows >= 1, "a recipe needs training rows, not {}", rows);
  require(batch_size.value_or(0) >= 0, "a batch cannot have {} rows", batch_size.value_or(0));
  const Graph& graph = ModelState::of(model)->graph;

  FitOptions fit;
  const Index sixteenth = (rows / 16 + grain / 2) / grain * grain;
  fit.batch_size = batch_size.value_or(std::clamp<Index>(sixteenth, grain, 256));
  const Index batches = batches_of(graph, rows, fit.batch_size).batches;
  fit.epochs = epochs.value_or(std::clamp<Index>(usual_steps / batches, 20, 100));
  fit.patience = std::max<Index>(fit.epochs / 2, 10);
  fit.schedule = Cosine{};
  // It does not depend on the epochs, so that a checkpoint can be resumed for more of them.
  fit.warmup_steps = std::min<Index>(2 * batches, 50);

  // Adam moves each weight by about the rate, which moves a unit more the more inputs it has.
  const double move = rows < few_rows ? 0.035 : 0.1;
  const double rate = std::min(0.01, move / std::sqrt(static_cast<double>(graph.widest())));
  const double decay = std::min(1.0, 0.3 * std::sqrt(1000 / static_cast<double>(rows)));
  return {{.lr = rate, .beta2 = 0.99, .weight_decay = decay}, fit};
}

}  // namespace lamina
