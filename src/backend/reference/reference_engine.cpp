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

void ReferenceEngine::step(const Batch& batch) {
  const auto [totals, d_outputs] =
      compute_loss(job_.loss, outputs(batch.features, Network::Training{job_.seed, steps_}),
                   batch.targets, batch.weights);
  totals_.add(totals);
  const std::vector<float>& deviations = target_scaling_.deviation;
  gradients_ = network_.backward(in_scaled_units(
      job_.loss, d_outputs, {1, std::ssize(deviations), {deviations.begin(), deviations.end()}}));
  for (std::size_t i = 0; i < gradients_.size(); ++i) {
    if (!job_.trains(job_.graph.tensors()[i])) gradients_[i] = {};
  }

  const double clip = clip_factor(gradients_, job_.clip_norm);
  const double rate = scheduled_rate(plan_, steps_++);
  for (std::size_t i = 0; i < gradients_.size(); ++i) {
    Table gradient = gradients_[i];
    if (gradient.empty()) continue;
    for (double& value : gradient.values) value *= clip;
    update(*job_.optimizer, rate, steps_, gradient, network_.tensors()[i], moments_[i]);
  }
}

void ReferenceEngine::train(const DataView& data, const Pass& pass, const Tick& tick) {
  for (Index batch = 0; batch < pass.batches; ++batch) {
    const auto part = [&](MatrixView matrix) {
      return rows_of(matrix, batch * pass.batch_rows, pass.rows_in(batch), pass.shuffle);
    };
    step({part(data.features), part(data.targets), part(data.weights)});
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

void ReferenceEngine::refuse_checkpoints() {
  fail(ErrorKind::invalid_argument,
       "the reference keeps its state in double, which no checkpoint holds");
}

void ReferenceEngine::predict(MatrixView features, Task task, float* result) {
  std::optional<Network::Training> training;
  if (task == Task::training_outputs) training = {job_.seed, steps_};
  const Index most = training ? features.rows : inference_rows;

  for (Index first = 0; first < features.rows; first += most) {
    const Table inputs = rows_of(features, first, std::min(most, features.rows - first));
    Table values = outputs(inputs, training);
    if (task == Task::probabilities) {
      values = std::holds_alternative<CrossEntropy>(job_.loss) ? softmax(values)
                                                               : activate(Sigmoid{}, values);
    }
    std::ranges::copy(values.values, result + first * job_.graph.outputs());
  }
}

}  // namespace lamina::reference
