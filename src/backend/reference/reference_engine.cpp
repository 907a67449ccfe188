#include "backend/reference/reference_engine.h"

#include <algorithm>
#include <utility>

#include "backend/reference/layers.h"
#include "backend/reference/losses.h"
#include "base/fail.h"

namespace lamina::reference {
namespace {

constexpr Index inference_rows = 256;

Table rows_of(MatrixView matrix, Index first, Index count, const Shuffle& shuffle = {}) {
  Table table{matrix.empty() ? 0 : count, matrix.cols};
  for (Index row = 0; row < table.rows; ++row) {
    const Index source = shuffle(first + row);
    for (Index col = 0; col < table.cols; ++col) table(row, col) = matrix(source, col);
  }
  return table;
}

Table rows_of(MatrixView matrix) { return rows_of(matrix, 0, matrix.rows); }

/// An empty span takes nothing.
void write(const Table& table, MatrixSpan to) {
  for (Index row = 0; row < to.rows; ++row) {
    for (Index col = 0; col < to.cols; ++col)
      to.data[row * to.stride + col] = static_cast<float>(table(row, col));
  }
}

/// A row, or empty.
Table deviations_of(const Scaling& scaling) {
  const std::vector<float>& deviations = scaling.deviation;
  return {1, std::ssize(deviations), {deviations.begin(), deviations.end()}};
}

Table scaled(const Table& x, const Scaling& scaling) {
  if (scaling.empty()) return x;
  return tabulate(x, [&](Index row, Index col) {
    return (x(row, col) - scaling.mean[col]) / scaling.deviation[col];
  });
}

Table unscaled(const Table& x, const Scaling& scaling) {
  if (scaling.empty()) return x;
  return tabulate(x, [&](Index row, Index col) {
    return x(row, col) * scaling.deviation[col] + scaling.mean[col];
  });
}

Weights narrowed(const std::vector<Table>& tables) {
  Weights weights;
  for (const Table& table : tables) weights.emplace_back(table.values.begin(), table.values.end());
  return weights;
}

}  // namespace

ReferenceEngine::ReferenceEngine(const Job& job) : job_(job), network_(job.graph) {
  for (const Table& zeros : network_.tensors()) moments_.push_back({zeros, zeros});
}

void ReferenceEngine::set_weights(const Weights& weights) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    std::ranges::copy(weights[i], network_.tensors()[i].values.begin());
  }
}

void ReferenceEngine::set_scaling(const Scaling& features, const Scaling& targets) {
  feature_scaling_ = features;
  target_scaling_ = targets;
}

Weights ReferenceEngine::weights() { return narrowed(network_.tensors()); }

Weights ReferenceEngine::gradients() { return narrowed(gradients_); }

Totals ReferenceEngine::take_totals() { return std::exchange(totals_, {}); }

Table ReferenceEngine::outputs(const Table& features, std::optional<Network::Training> training) {
  return unscaled(network_.forward(scaled(features, feature_scaling_), training), target_scaling_);
}

void ReferenceEngine::through_loss(const Batch& batch, double share, Index draw,
                                   const Harvest& harvest) {
  auto [totals, d_outputs] =
      compute_loss(job_.loss, outputs(batch.features, Network::Training{job_.seed, draw}),
                   batch.targets, batch.weights);
  totals_.add(totals);
  for (double& slope : d_outputs.values) slope *= share;
  collect(network_, in_scaled_units(job_.loss, d_outputs, deviations_of(target_scaling_)), harvest);
}

void ReferenceEngine::collect(const Network& network, const Table& output_gradient,
                              const Harvest& harvest) {
  auto [tensors, inputs] = network.backward(output_gradient);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!job_.trains(job_.graph.tensors()[i])) tensors[i] = {};
    if (harvest.adds) tensors[i] = plus(tensors[i], gradients_[i]);
  }
  gradients_ = std::move(tensors);
  Table slopes = deviations_of(feature_scaling_);
  for (double& slope : slopes.values) slope = 1 / slope;
  write(times(inputs, slopes), harvest.input_gradient);
}

void ReferenceEngine::forward(MatrixView features, Index draw, MatrixSpan result) {
  std::optional<Network::Training> training;
  if (job_.optimizer) training = {job_.seed, draw};
  write(outputs(rows_of(features), training), result);
  tape_ = network_;
}

void ReferenceEngine::backward(MatrixView output_gradient, const Harvest& harvest) {
  collect(*tape_, times(rows_of(output_gradient), deviations_of(target_scaling_)), harvest);
}

void ReferenceEngine::accumulate(const DataView& batch, double share, Index draw,
                                 const Harvest& harvest) {
  through_loss({rows_of(batch.features), rows_of(batch.targets), rows_of(batch.weights)}, share,
               draw, harvest);
}

void ReferenceEngine::update() {
  const double clip = clip_factor(gradients_, job_.clip_norm);
  const double rate = scheduled_rate(plan_, steps_++);
  for (std::size_t i = 0; i < gradients_.size(); ++i) {
    Table gradient = gradients_[i];
    if (gradient.empty()) continue;
    for (double& value : gradient.values) value *= clip;
    reference::update(*job_.optimizer, rate, steps_, gradient, network_.tensors()[i], moments_[i]);
  }
}

void ReferenceEngine::train(const DataView& data, const Pass& pass, const Tick& tick) {
  for (Index batch = 0; batch < pass.batches; ++batch) {
    const auto part = [&](MatrixView matrix) {
      return rows_of(matrix, batch * pass.batch_rows, pass.rows_in(batch), pass.shuffle);
    };
    through_loss({part(data.features), part(data.targets), part(data.weights)}, 1, steps_, {});
    update();
    if (tick) tick(batch + 1);
  }
}

Totals ReferenceEngine::score(const DataView& data) {
  Totals totals;
  for (Index first = 0; first < data.rows(); first += inference_rows) {
    const auto part = [&](MatrixView matrix) {
      return rows_of(matrix, first, std::min(inference_rows, data.rows() - first));
    };
    totals.add(compute_loss(job_.loss, outputs(part(data.features), std::nullopt),
                            part(data.targets), part(data.weights))
                   .totals);
  }
  return totals;
}

void ReferenceEngine::join(const Ranks& /*ranks*/, const Device& /*device*/) {
  fail(ErrorKind::invalid_argument, "the reference trains in one process; choose cpu or cuda");
}

void ReferenceEngine::refuse_checkpoints() {
  fail(ErrorKind::invalid_argument,
       "the reference keeps its state in double, which no checkpoint holds");
}

void ReferenceEngine::predict(MatrixView features, Task task, MatrixSpan result) {
  for (Index first = 0; first < features.rows; first += inference_rows) {
    const Index rows = std::min(inference_rows, features.rows - first);
    Table values = outputs(rows_of(features, first, rows), std::nullopt);
    if (task == Task::probabilities) {
      values = std::holds_alternative<CrossEntropy>(job_.loss) ? softmax(values)
                                                               : activate(Sigmoid{}, values);
    }
    write(values, result.slice(first, rows));
  }
}

}  // namespace lamina::reference
