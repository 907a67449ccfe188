// Figures for each layer. The CPU's own kernels do the arithmetic: a predictor for each layer gives
// its outputs, and a trainer whose rate is 0 gives the gradients.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "backend/reference/layers.h"
#include "base/fail.h"
#include "diagnosis/activation_shape.h"
#include "diagnosis/sample.h"
#include "lamina/diagnosis.h"
#include "lamina/predictor.h"
#include "lamina/trainer.h"
#include "model/model_state.h"

namespace lamina {
namespace diagnostics {
namespace {

double sum_of_squares(std::span<const float> values) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (Index i = 0; i < std::ssize(values); ++i) sum += double{values[i]} * values[i];
  return sum;
}

/// Some hundreds of a matrix's values, from all its rows and columns alike.
reference::Table some_values(const Matrix& matrix) {
  constexpr Index most = 1024;
  const auto values = matrix.values();
  Index step = ceil_div(std::ssize(values), most);
  while (std::gcd(step, matrix.cols()) != 1) ++step;
  return reference::tabulate(1, ceil_div(std::ssize(values), step),
                             [&](Index, Index i) { return values[i * step]; });
}

void describe_outputs(const Matrix& outputs, LayerFigures& figures) {
  reference::Table values = some_values(outputs);
  const auto [mean, variance] = reference::column_statistics(reference::transposed(values));
  figures.mean = mean(0, 0);
  figures.deviation = std::sqrt(variance(0, 0));
  figures.percentiles.fill(NAN);
  if (std::isnan(figures.mean)) return;
  std::ranges::sort(values.values);
  constexpr std::array shares = {0.05, 0.25, 0.5, 0.75, 0.95};
  for (auto [percentile, share] : std::views::zip(figures.percentiles, shares))
    percentile = values(0, std::lround(share * static_cast<double>(values.cols - 1)));
}

double dead_share(const Matrix& outputs) {
  std::vector<float> sums(outputs.cols());
  for (Index row = 0; row < outputs.rows(); ++row) {
    for (Index col = 0; col < outputs.cols(); ++col) sums[col] += outputs(row, col);
  }
  return static_cast<double>(std::ranges::count(sums, 0.0f)) / static_cast<double>(sums.size());
}

double saturated_share(Activation activation, const Matrix& inputs) {
  const double flat = ActivationShape(activation).steepest / 20;
  const reference::Table slopes = reference::slopes(activation, some_values(inputs));
  const auto count =
      std::ranges::count_if(slopes.values, [&](double slope) { return std::abs(slope) < flat; });
  return static_cast<double>(count) / static_cast<double>(slopes.cols);
}

void describe_units(Activation activation, const Matrix& inputs, const Matrix& outputs,
                    LayerFigures& figures) {
  using enum ActivationKind;
  if (activation.kind == relu) {
    figures.dead = dead_share(outputs);
  } else if (!std::ranges::contains(std::array{identity, leaky_relu, sine}, activation.kind)) {
    figures.saturated = saturated_share(activation, inputs);
  }
}

/// Runs a model one layer at a time.
class LayerWalk {
 public:
  LayerWalk(const Model& model, MatrixView features, Device device)
      : state_(*ModelState::of(model)), device_(device), values_(features) {
    for (const auto& [position, layer] : std::views::enumerate(model.layers())) {
      if (const auto* residual = std::get_if<Residual>(&layer))
        last_use_[position - residual->span] = position;
    }
    if (state_.feature_scaling.empty()) return;
    Model scaler(model.inputs(), {Activation{}});
    scaler.set_scaling(state_.feature_scaling);
    values_ = run(scaler);
  }

  [[nodiscard]] const Matrix& values() const { return values_; }

  /// Passes the next layer, and returns its inputs.
  Matrix advance() {
    const Index position = position_++;
    if (last_use_.contains(position)) kept_[position] = values_;
    const Layer& layer = state_.graph.layer(position);
    const auto* residual = std::get_if<Residual>(&layer);
    if (residual == nullptr) return std::exchange(values_, run(alone(layer, position)));
    const Index source = position - residual->span;
    Matrix sum = values_;
    std::ranges::transform(sum.values(), kept_[source].values(), sum.data(), std::plus());
    if (last_use_[source] == position) kept_.erase(source);
    return std::exchange(values_, std::move(sum));
  }

 private:
  [[nodiscard]] Model alone(const Layer& layer, Index position) const {
    Model model(values_.cols(), {layer});
    ModelState& part = *ModelState::of(model);
    for (auto [values, spec] : std::views::zip(part.edit_weights(), part.graph.tensors()))
      values = state_.weights()[*state_.graph.find(position, spec.role)];
    return model;
  }

  [[nodiscard]] Matrix run(const Model& model) const {
    return Predictor(model, {.device = device_, .path = Path::layered}).outputs(values_);
  }

  ModelState& state_;
  Device device_;
  Matrix values_;
  Index position_ = 0;
  // By the position of a value that Residuals add.
  std::map<Index, Index> last_use_;
  std::map<Index, Matrix> kept_;
};

/// By tensor, in the graph's order. Near a minimum the gradients of all the rows cancel, so small
/// batches show better how much of the error reaches a layer.
std::vector<double> gradient_norms(Model model, const Loss& loss, const DataView& sample,
                                   Device device) {
  constexpr Index most_steps = 4;
  const Graph& graph = ModelState::of(model)->graph;
  if (graph.parameter_count() == 0 || (graph.has_batch_norm() && sample.rows() == 1)) return {};
  const Index rows = std::min<Index>(32, sample.rows());
  const Index steps = std::min(most_steps, sample.rows() / rows);
  Trainer trainer(model, loss, SGD{.lr = 0}, {.device = device, .path = Path::layered});
  std::vector<double> norms(graph.tensors().size());
  for (Index step = 0; step < steps; ++step) {
    trainer.step(sample.slice(step * rows, rows));
    const std::vector<Tensor> gradients = trainer.gradients();
    auto gradient = gradients.begin();
    for (auto [norm, spec] : std::views::zip(norms, graph.tensors())) {
      if (spec.is_parameter()) norm += sum_of_squares(gradient++->values);
    }
    // Even a rate of 0 turns an infinite gradient into weights that are NaN.
    if (!std::ranges::all_of(norms, [](double norm) { return std::isfinite(norm); })) break;
  }
  for (double& norm : norms) norm = std::sqrt(norm / static_cast<double>(steps));
  return norms;
}

}  // namespace
}  // namespace diagnostics

std::vector<LayerFigures> inspect_layers(const Model& model, const DataView& data,
                                         const InspectOptions& options) {
  using namespace diagnostics;
  require(options.rows >= 1, "layers are inspected on at least one row, not {}", options.rows);
  const Loss loss = loss_of(model, options.loss);
  check_rows(model, loss, data, "the data");
  const Dataset sample = sample_for(model, data, options.rows, 27);
  const Device device = cpu_for(model, sample.features.rows(), options.threads);
  const std::vector<double> gradients = gradient_norms(model, loss, sample, device);

  ModelState& state = *ModelState::of(model);
  LayerWalk walk(model, sample.features, device);
  std::vector<LayerFigures> all;
  for (const auto& [position, layer] : std::views::enumerate(model.layers())) {
    const Matrix inputs = walk.advance();
    if (std::holds_alternative<Dropout>(layer) || std::holds_alternative<Flatten>(layer)) continue;
    LayerFigures& figures = all.emplace_back(position, layer, walk.values().cols());
    describe_outputs(walk.values(), figures);
    if (const auto* activation = std::get_if<Activation>(&layer))
      describe_units(*activation, inputs, walk.values(), figures);
    if (const auto tensor = state.graph.find(position, Role::weight)) {
      figures.weight_norm = std::sqrt(sum_of_squares(state.weights()[*tensor]));
      if (!gradients.empty()) figures.gradient_norm = gradients[*tensor];
    }
  }
  return all;
}

}  // namespace lamina
