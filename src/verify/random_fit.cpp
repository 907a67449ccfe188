#include "verify/random_fit.h"

#include <array>
#include <utility>
#include <vector>

#include "graph/activation_table.h"
#include "lamina/predictor.h"
#include "lamina/trainer.h"
#include "plan/job.h"

namespace lamina::checks {
namespace {

std::vector<float> random_floats(Dice& dice, Index count, float low, float high) {
  std::vector<float> values(count);
  for (float& value : values) value = dice.between(low, high);
  return values;
}

Matrix random_matrix(Dice& dice, Index rows, Index cols, float low, float high) {
  return Matrix({random_floats(dice, rows * cols, low, high).data(), rows, cols});
}

Activation random_activation(Dice& dice, bool smooth) {
  for (;;) {
    const Activation activation =
        activation_table.at(dice.from(0, std::ssize(activation_table) - 1)).standard;
    const bool kinked =
        activation.kind == ActivationKind::relu || activation.kind == ActivationKind::leaky_relu;
    if (!smooth) return dice.from(0, 3) == 0 ? ReLU{} : activation;
    if (!kinked) return activation;
  }
}

/// Any layer may follow any other. Widths repeat often, so that residuals find partners.
std::vector<Layer> random_layers(Dice& dice, Index inputs, Index outputs, bool smooth) {
  std::vector<Layer> layers;
  std::vector<Index> widths = {inputs};
  const bool one_width = dice.flip();
  const auto add = [&](const Layer& layer) {
    layers.push_back(layer);
    widths.push_back(std::holds_alternative<Linear>(layer) ? std::get<Linear>(layer).width
                                                           : widths.back());
  };
  const auto add_any = [&](Index lowest_kind) {
    const Index position = std::ssize(layers);
    const Index source = dice.from(0, std::min(position, dice.from(1, 12)));
    switch (dice.from(lowest_kind, 11)) {
      case 0:
      case 1: return add(Linear{one_width ? inputs : dice.from(3, 45), dice.from(0, 3) > 0});
      case 2: return add(Linear{widths[source], dice.flip()});
      case 3: return add(Dropout{static_cast<float>(dice.from(0, 4)) / 10});
      case 4: return add(LayerNorm{0.01f});
      case 5: return add(BatchNorm{0.01f, 0.3f});
      case 6:
      case 7:
      case 8:
        return add(source < position && widths[source] == widths.back()
                       ? Layer(Residual{position - source})
                       : Flatten{});
      default: return add(random_activation(dice, smooth));
    }
  };
  for (Index count = dice.from(0, 14); count > 0; --count) add_any(0);
  // Blocks that all add the same value, whose gradient then has many parts.
  const Index shared = std::ssize(layers);
  for (Index count = dice.from(-4, 3); count > 0; --count) {
    add(Linear{widths[shared]});
    if (dice.flip()) add(random_activation(dice, smooth));
    add(Residual{std::ssize(layers) - shared});
  }
  add(Linear{outputs, dice.from(0, 3) > 0});
  while (dice.from(0, 2) == 0) add_any(3);
  return layers;
}

/// What the fused and resident paths take.
std::vector<Layer> random_chain(Dice& dice, Index outputs, bool smooth) {
  std::vector<Layer> layers;
  for (Index left = dice.from(1, 4); left > 0; --left) {
    const Index width = dice.flip() ? dice.from(1, 45) : 8 * dice.from(1, 4);
    layers.emplace_back(Linear{left == 1 ? outputs : width, dice.from(0, 3) > 0});
    if (dice.from(0, 5) >= (left == 1 ? 4 : 1))
      layers.emplace_back(random_activation(dice, smooth));
    if (dice.from(0, 3) == 0)
      layers.emplace_back(Dropout{static_cast<float>(dice.from(0, 4)) / 10});
  }
  return layers;
}

struct Recipe {
  Model model;
  Dataset data;
  Loss loss;
  Optimizer optimizer;
  TrainerOptions trainer;
  FitOptions fit;
};

Dataset random_data(Dice& dice, Index rows, const Model& model, const Loss& loss) {
  Dataset data = {random_matrix(dice, rows, model.inputs(), -2, 2)};
  if (std::holds_alternative<CrossEntropy>(loss)) {
    data.targets = Matrix(rows, 1);
    for (float& label : data.targets.values())
      label = static_cast<float>(dice.from(0, model.outputs() - 1));
  } else {
    data.targets = random_matrix(dice, rows, model.outputs(), classifies(loss) ? 0 : -1, 1);
  }
  if (dice.from(0, 2) == 0) data.weights = random_matrix(dice, rows, 1, 0.2f, 2);
  return data;
}

/// For the 16-bit precisions it avoids kinks, which their rounding would always cross.
Recipe random_recipe(Dice& dice, bool coarse, Path path) {
  const Index inputs = dice.from(1, 40);
  const Index outputs = dice.from(2, 13);
  std::vector<Layer> layers = path == Path::layered ? random_layers(dice, inputs, outputs, coarse)
                                                    : random_chain(dice, outputs, coarse);
  Model model = sequential(inputs, std::move(layers), {.seed = dice.word()});
  auto kind = static_cast<LossKind>(dice.from(0, 4));
  if (coarse && kind == LossKind::l1) kind = LossKind::cross_entropy;
  const Loss loss = random_loss(dice, kind, outputs);
  const auto scaling = [&](Index cols, bool allowed) {
    if (!allowed || dice.flip()) return Scaling{};
    return Scaling{random_floats(dice, cols, -1, 1), random_floats(dice, cols, 0.5f, 2)};
  };
  Scaling feature_scaling = scaling(inputs, true);
  model.set_scaling(std::move(feature_scaling), scaling(outputs, !classifies(loss)));

  // A chain's kernels take a batch in tiles, of which there should often be several.
  const Index batch = dice.from(2, path != Path::layered && dice.flip() ? 300 : 70);
  const Index full_batches = dice.from(1, 2);
  const Index rows = batch * full_batches + dice.from(0, batch - 1);
  const std::array<Schedule, 3> schedules = {ConstantRate{}, StepDecay{1, 0.5}, Cosine{0.1}};
  Recipe recipe = {model,
                   random_data(dice, rows, model, loss),
                   loss,
                   random_optimizer(dice, dice.from(0, 3)),
                   {.seed = dice.word(), .clip_norm = dice.flip() ? 0.3 : 0},
                   {.epochs = 2,
                    .batch_size = batch,
                    .shuffle = dice.from(0, 3) > 0,
                    .schedule = schedules.at(dice.from(0, 2)),
                    .warmup_steps = dice.from(0, 2)}};
  const Graph graph(inputs, model.layers());
  for (const TensorSpec& tensor : graph.tensors()) {
    const bool is_last = tensor.layer == graph.tensors().back().layer;
    if (tensor.role == Role::weight && !is_last && dice.from(0, 4) == 0)
      recipe.trainer.frozen.push_back(tensor.layer);
  }
  return recipe;
}

Recipe nudged(Recipe recipe, std::uint64_t seed, float by) {
  Dice dice(seed);
  const auto nudge = [&](std::span<float> values) {
    for (float& value : values) value *= dice.flip() ? 1 + by : 1 - by;
  };
  nudge(recipe.data.features.values());
  for (Tensor& tensor : recipe.model.tensors()) {
    nudge(tensor.values);
    recipe.model.set_tensor(tensor.name, tensor.values);
  }
  return recipe;
}

constexpr std::array<std::string_view, 4> result_names = {
    "the losses", "the parameters' changes", "the running statistics", "the predictions"};
using Results = std::array<std::vector<double>, result_names.size()>;

Results run(Recipe recipe, const Device& device, Precision precision, Path path) {
  recipe.trainer.path = path;
  recipe.trainer.device = device;
  recipe.trainer.precision = precision;
  recipe.fit.validation = recipe.data.view().slice(1, recipe.data.features.rows() - 1);
  const std::vector<Tensor> before = recipe.model.tensors();
  const History history = Trainer(recipe.model, recipe.loss, recipe.optimizer, recipe.trainer)
                              .fit(recipe.data, recipe.fit);

  Results results;
  auto& [losses, changes, statistics, predictions] = results;
  for (const Epoch& epoch : history.epochs)
    losses.insert(losses.end(), {epoch.train.loss, epoch.validation->loss});
  const std::vector<Tensor> after = recipe.model.tensors();
  const Graph graph(recipe.model.inputs(), recipe.model.layers());
  for (std::size_t t = 0; t < after.size(); ++t) {
    const bool is_parameter = graph.tensors()[t].is_parameter();
    for (std::size_t i = 0; i < after[t].values.size(); ++i) {
      (is_parameter ? changes : statistics)
          .push_back(double{after[t].values[i]} - (is_parameter ? before[t].values[i] : 0));
    }
  }
  const Predictor predictor(recipe.model, {device, precision, path});
  const Matrix outputs = classifies(recipe.loss) ? predictor.probabilities(recipe.data.features)
                                                 : predictor.outputs(recipe.data.features);
  predictions.assign(outputs.values().begin(), outputs.values().end());
  return results;
}

Results run_reference(const Recipe& recipe) {
  return run(recipe, Device::reference(), Precision::fp32, Path::layered);
}

float rounding_error(Precision precision) {
  if (precision == Precision::fp32) return 0x1p-21f;  // Eight roundings' worth, as sums have.
  return precision == Precision::bf16 ? 0x1p-8f : 0x1p-11f;
}

}  // namespace

Loss random_loss(Dice& dice, LossKind kind, Index outputs) {
  const std::vector<float> weights = random_floats(dice, dice.flip() ? outputs : 0, 0.2f, 3);
  switch (kind) {
    case LossKind::mse: return MSE{};
    case LossKind::l1: return L1{};
    case LossKind::huber: return Huber{dice.between(0.3f, 3)};
    case LossKind::bce: return BCEWithLogits{weights};
    case LossKind::cross_entropy: break;
  }
  return CrossEntropy{weights, dice.flip() ? dice.between(0, 0.3f) : 0};
}

// The eps is large because a gradient that is 0 but for rounding, as a bias's before a BatchNorm,
// would otherwise move its parameter by a whole step in a random direction.
Optimizer random_optimizer(Dice& dice, Index which) {
  constexpr double eps = 0.03;
  const double momentum = dice.flip() ? dice.between(0.5f, 0.95f) : 0;
  const double keep = dice.between(0.8f, 0.999f);
  const double decay = dice.flip() ? dice.between(0, 0.1f) : 0;
  switch (which) {
    case 0: return SGD{0.1, momentum, momentum > 0 && dice.flip(), decay, dice.flip()};
    case 1: return Adam{0.03, momentum, keep, eps, decay};
    case 2: return AdamW{0.03, momentum, keep, eps, decay};
    default: return RMSprop{0.01, keep, eps, momentum, decay, dice.flip()};
  }
}

Outcome check_random_fit(const Device& device, Precision precision, Path path, std::uint64_t seed) {
  constexpr double floor = 0.02;
  const float rounding = rounding_error(precision);
  const double loosest = precision == Precision::fp32 ? 2e-4 : 24 * rounding;
  for (Dice dice(seed);;) {
    const Recipe recipe = random_recipe(dice, precision != Precision::fp32, path);
    const Results want = run_reference(recipe);
    const Results above = run_reference(nudged(recipe, seed, rounding));
    const Results below = run_reference(nudged(recipe, seed, -rounding));
    std::array<double, result_names.size()> limits{};
    for (std::size_t i = 0; i < limits.size(); ++i) {
      const double moved = std::max(relative_error(above.at(i), want.at(i), floor),
                                    relative_error(below.at(i), want.at(i), floor));
      limits.at(i) = 2e-5 + 4 * (rounding + moved);
    }
    if (std::ranges::max(limits) > loosest) continue;

    Outcome outcome;
    const Results got = run(recipe, device, precision, path);
    if (got != run(recipe, device, precision, path)) outcome.fail("two runs gave different bits");
    for (std::size_t i = 0; i < limits.size(); ++i) {
      outcome.add(result_names.at(i), relative_error(got.at(i), want.at(i), floor), limits.at(i));
    }
    if (!outcome.failure.empty())
      outcome.failure +=
          fmt::format(" ({} with {})", to_string(recipe.model.layers()), name(recipe.loss));
    return outcome;
  }
}

}  // namespace lamina::checks
