// The ops that make up layers, each beside what the reference makes of the same operands.

#include <cmath>

#include "backend/reference/layers.h"
#include "base/half_precision.h"
#include "graph/activation_table.h"
#include "plan/job.h"
#include "verify/trial.h"

namespace lamina::checks {
namespace {

using namespace reference;  // NOLINT(google-build-using-namespace)

/// A sum of n random terms is about √n large, and its rounding errors are relative to that.
double size_of_sum(Index terms) { return std::sqrt(static_cast<double>(terms)); }

/// A product's operand, and the values that the multipliers see. For tf32 those are made exact.
Operand factor(Trial& trial, Index rows, Index cols, bool is_transposed, bool sparse = false) {
  Table values = is_transposed ? trial.random(cols, rows) : trial.random(rows, cols);
  for (double& value : values.values) value = sparse && trial.dice.from(0, 2) > 0 ? 0 : value;
  if (trial.precision == Precision::tf32) {
    for (double& value : values.values) value = from_f16(to_f16(static_cast<float>(value)));
  }
  Operand operand = trial.matrix(values, trial.element);
  if (trial.precision == Precision::bf16) {
    for (double& value : operand.values.values)
      value = from_bf16(to_bf16(static_cast<float>(value)));
  }
  if (is_transposed) operand.values = transposed(operand.values);
  return operand;
}

/// `weight_gradient` has the batch as its depth, and a float32 result. A `sparse` a is mostly
/// zeros, as after a ReLU.
void gemm(Trial& trial, bool weight_gradient, bool transpose_b, bool sparse) {
  const Index other =
      sparse ? trial.dice.from(100, 300) : trial.dice.from(trial.rows > 1000 ? 17 : 1, 70);
  const Index rows = weight_gradient ? other : trial.rows;
  const Index cols = transpose_b ? other : trial.cols;
  const Index depth = trial.rows * trial.cols * other / (rows * cols);
  const Operand a = factor(trial, rows, depth, weight_gradient, sparse);
  const Operand b = factor(trial, depth, cols, transpose_b);
  const View c = trial.blank(rows, cols, weight_gradient ? Element::f32 : trial.element);
  trial.expect_flat("c", c, product(a.values, b.values), size_of_sum(depth));
  trial.run(
      {Gemm{a.view, weight_gradient, b.view, transpose_b, c, trial.precision, trial.dice.flip()}});
}

/// Their products are exact in any element type, so it does not matter whether a backend that runs
/// two ops as one rounds in between.
Operand whole_numbers(Trial& trial, Index rows, Index cols) {
  const auto draw = [&](Index, Index) { return static_cast<double>(trial.dice.from(-2, 2)); };
  return trial.matrix(tabulate(rows, cols, draw), trial.element);
}

void gemm_with_bias(Trial& trial) {
  const Index depth = trial.dice.from(1, 60);
  const Operand x = whole_numbers(trial, trial.rows, depth);
  const Operand w = whole_numbers(trial, trial.cols, depth);
  const Operand rounded_bias = trial.matrix(trial.random(1, trial.cols), trial.element);
  const Operand bias = trial.vector(rounded_bias.values);
  const Activation activation = trial.dice.flip() ? ReLU{} : Activation{};
  const View y = trial.blank(trial.rows, trial.cols, trial.element);
  const bool aligned = y.reach == y.stride;
  trial.expect("y", y,
               activate(activation, plus(product(x.values, transposed(w.values)), bias.values)));
  trial.run(
      {Gemm{x.view, false, w.view, true, y, trial.precision},
       Pointwise{
           y, y, bias.floats(), activation, {}, {}, aligned ? rounded_bias.view.data : nullptr}});
}

/// From one layer's deltas to the gradients of the layer before it.
void gemm_backward(Trial& trial) {
  const Index outputs = trial.dice.from(1, 20);
  const Operand dy = whole_numbers(trial, trial.rows, outputs);
  const Operand w = whole_numbers(trial, outputs, trial.cols);
  const Operand y = whole_numbers(trial, trial.rows, trial.cols);
  const Operand x = whole_numbers(trial, trial.rows, trial.dice.from(1, 40));
  const View pulled = trial.blank(trial.rows, trial.cols, trial.element);
  const View dx = trial.dice.flip() ? pulled : trial.blank(trial.rows, trial.cols, trial.element);
  const View dw = trial.blank(trial.cols, x.view.cols, Element::f32);
  const Operand db = trial.blank_vector(trial.cols);

  const Table pulls = product(dy.values, w.values);
  const Table deltas = times(pulls, slopes(ReLU{}, y.values));
  if (dx.data != pulled.data) trial.expect("the product", pulled, pulls);
  trial.expect("dx", dx, deltas);
  trial.expect_flat("the weight gradient", dw, product(transposed(deltas), x.values));
  trial.expect_flat("the bias gradient", db.view, column_sums(deltas));
  trial.run({Gemm{dy.view, false, w.view, false, pulled, trial.precision},
             PointwiseGradient{pulled, dx, y.view, nullptr, ReLU{}, {}, db.floats()},
             Gemm{dx, true, x.view, false, dw, trial.precision, trial.dice.flip()}});
}

struct Mask {
  DropoutRule rule = {};
  Table factors = {};
};

Mask random_mask(Trial& trial) {
  const float rate = trial.dice.between(0, 0.9f);
  const std::uint64_t seed = std::uint64_t{trial.dice.word()} * trial.dice.word();
  const Index layer = trial.dice.from(0, max_layers - 1);
  const Index step = trial.dice.from(0, 1 << 20) << trial.dice.from(0, 20);
  return {dropout_rule(rate, layer, seed, trial.place<Index>({step})),
          dropout_factors({trial.rows, trial.cols}, rate, seed, layer, step)};
}

void pointwise(Trial& trial, Activation activation, bool drops) {
  const Operand x = trial.activations(-6, 6);
  const Operand bias = trial.dice.flip() ? trial.column_vector() : Operand{};
  const Operand skip = trial.dice.flip() ? trial.activations() : Operand{};
  const Mask mask = drops || trial.dice.flip() ? random_mask(trial) : Mask{};
  const View y = trial.result_for(skip.view && trial.dice.flip() ? skip : x);
  trial.expect(
      "y", y,
      plus(times(activate(activation, plus(x.values, bias.values)), mask.factors), skip.values));
  trial.run({Pointwise{x.view, y, bias.floats(), activation, mask.rule, skip.view}});
}

void pointwise_gradient(Trial& trial, Activation activation, bool drops) {
  const bool activates = activation.kind != ActivationKind::identity;
  const Operand dy = trial.activations();
  const Operand x = activates ? trial.activations(-6, 6) : Operand{};
  const Operand bias = trial.dice.flip() ? trial.column_vector() : Operand{};
  const Mask mask = drops || trial.dice.flip() ? random_mask(trial) : Mask{};
  const bool only_sums = !activates && mask.factors.empty();
  const Operand sums =
      only_sums || trial.dice.from(0, 2) > 0 ? trial.blank_vector(trial.cols) : Operand{};
  const View dx = only_sums ? View{} : trial.result_for(dy);

  Table want = times(dy.values, mask.factors);
  if (activates) want = times(want, slopes(activation, plus(x.values, bias.values)));
  trial.expect("dx", dx, want);
  trial.expect_flat("the bias gradient", sums.view, column_sums(want), size_of_sum(trial.rows));
  trial.run({PointwiseGradient{dy.view, dx, x.view, bias.floats(), activation, mask.rule,
                               sums.floats()}});
}

/// The operands of either norm. The eps is large, so that rows and columns of one or two values,
/// whose variance can be anything, are no harder than the rest.
struct Norm {
  static constexpr float eps = 0.1f;
  Operand x;
  Operand weight;
  Operand bias;
  Operand mean;
  Operand inverse;
  Standardization found = {mean.floats(), inverse.floats()};

  Norm(Trial& trial, Axis axis)
      : x(trial.activations(-1, 4)),
        weight(trial.column_vector()),
        bias(trial.column_vector()),
        mean(trial.blank_vector(axis == Axis::row ? trial.rows : trial.cols)),
        inverse(trial.blank_vector(mean.view.cols)) {
    trial.allow_changes(mean.view);
    trial.allow_changes(inverse.view);
  }

  [[nodiscard]] Table affine(const Table& standard) const {
    return plus(times(standard, weight.values), bias.values);
  }

  /// The backward op, which reads what the forward op has found.
  NormGradient gradient(Trial& trial, Axis axis) const {
    const Operand dy = trial.activations();
    const View dx = trial.dice.from(0, 3) > 0 ? trial.result_for(dy) : View{};
    const Operand d_weight = trial.blank_vector(trial.cols);
    const Operand d_bias = trial.blank_vector(trial.cols);
    const auto gradients = axis == Axis::row ? layer_norm_gradients : batch_norm_gradients;
    const NormGradients want = gradients(x.values, weight.values, dy.values, eps);
    trial.expect("dx", dx, want.input);
    trial.expect_flat("the weight gradient", d_weight.view, want.weight, size_of_sum(trial.rows));
    trial.expect_flat("the bias gradient", d_bias.view, want.bias, size_of_sum(trial.rows));
    return {axis, dy.view, dx, x.view, weight.floats(), found, d_weight.floats(), d_bias.floats()};
  }
};

void layer_norm(Trial& trial) {
  const Norm norm(trial, Axis::row);
  const View y = trial.blank(trial.rows, trial.cols, trial.element);
  trial.expect("y", y, norm.affine(standardize_rows(norm.x.values, Norm::eps)));
  trial.run({NormalizeRows{norm.x.view, y, norm.weight.floats(), norm.bias.floats(), Norm::eps,
                           norm.found},
             norm.gradient(trial, Axis::row)});
}

/// As three ranks would, of which the last two have copies of the same rows.
ColumnMoments measure_in_parts(Trial& trial, const View& x, std::vector<Op>& ops) {
  const Index stride = round_up(x.cols, vector_padding);
  const Operand table = trial.blank_vector(9 * stride);
  trial.allow_changes(table.view);
  const ColumnMoments moments = {table.floats(), stride, 3};
  View first = x;
  View rest = x;
  first.rows = trial.dice.from(1, x.rows - 1);
  rest.rows -= first.rows;
  rest.data = static_cast<std::byte*>(x.data) + first.rows * x.stride * size_of(x.element);
  ops.emplace_back(MeasureColumns{first, {moments.part(0, 0), stride}});
  for (const int rank : {1, 2})
    ops.emplace_back(MeasureColumns{rest, {moments.part(rank, 0), stride}, 0.5f});
  return moments;
}

void batch_norm(Trial& trial, bool training, bool in_parts = false) {
  constexpr float momentum = 0.25f;
  training = training && trial.rows > 1;
  in_parts = in_parts && training;
  const Norm norm(trial, Axis::column);
  const Operand mean = trial.column_vector();
  const Operand variance = trial.column_vector(0.5f, 2);
  const Operand count = trial.vector({1, 1, {41}});
  const View y = trial.blank(trial.rows, trial.cols, trial.element);
  std::vector<Op> ops;
  const ColumnMoments measured =
      in_parts ? measure_in_parts(trial, norm.x.view, ops) : ColumnMoments{};
  ops.emplace_back(NormalizeColumns{norm.x.view, y, norm.weight.floats(), norm.bias.floats(),
                                    Norm::eps, norm.found, training, momentum, mean.floats(),
                                    variance.floats(), count.floats(), measured});

  const Table& x = norm.x.values;
  ColumnStatistics running = {mean.values, variance.values};
  trial.expect(
      "y", y,
      norm.affine(standardize_columns(x, training ? column_statistics(x) : running, Norm::eps)));
  if (training) {
    track(x, momentum, running);
    trial.expect_flat("the running mean", mean.view, running.mean);
    trial.expect_flat("the running variance", variance.view, running.variance);
    trial.expect_flat("the batch count", count.view, {1, 1, {42}});
    NormGradient gradient = norm.gradient(trial, Axis::column);
    if (in_parts) {
      std::get<NormGradient>(ops.emplace_back(gradient)).dx = {};
      gradient.summed_rows = trial.rows;
    }
    ops.emplace_back(gradient);
  }
  trial.run(ops);
}

}  // namespace

std::vector<Check> layer_checks() {
  std::vector<Check> checks = {
      {"linear with bias", gemm_with_bias, true, true},
      {"linear backward", gemm_backward, false, true},
      {"dropout", [](Trial& trial) { pointwise(trial, {}, true); }, true},
      {"dropout gradient", [](Trial& trial) { pointwise_gradient(trial, {}, true); }, true},
      {"layernorm", layer_norm, true},
      {"batchnorm training", [](Trial& trial) { batch_norm(trial, true); }, true},
      {"batchnorm over ranks", [](Trial& trial) { batch_norm(trial, true, true); }},
      {"batchnorm inference", [](Trial& trial) { batch_norm(trial, false); }},
  };
  for (const bool sparse : {false, true}) {
    const auto add = [&](std::string_view pass, bool weight_gradient, bool transpose_b) {
      checks.push_back({fmt::format("{} {}", sparse ? "sparse" : "linear", pass),
                        [=](Trial& trial) { gemm(trial, weight_gradient, transpose_b, sparse); },
                        !sparse, true});
    };
    add("forward", false, true);
    add("input gradient", false, false);
    add("weight gradient", true, false);
  }
  for (const ActivationEntry& entry : activation_table) {
    const auto varied = [entry](Trial& trial) {
      return Activation{entry.standard.kind,
                        entry.has_parameter ? trial.dice.between(0.01f, 2) : 0};
    };
    checks.push_back(
        {std::string(entry.name), [=](Trial& trial) { pointwise(trial, varied(trial), false); }});
    checks.push_back({fmt::format("{} gradient", entry.name),
                      [=](Trial& trial) { pointwise_gradient(trial, varied(trial), false); }});
  }
  return checks;
}

}  // namespace lamina::checks
