#include "backend/reference/network.h"

#include <cmath>
#include <utility>

#include "backend/reference/layers.h"
#include "base/overloaded.h"

namespace lamina::reference {

Network::Network(Graph graph) : graph_(std::move(graph)) {
  for (const TensorSpec& spec : graph_.tensors()) tensors_.push_back({spec.rows(), spec.cols()});
}

const Table& Network::tensor(Index layer, Role role) const {
  const auto index = graph_.find(layer, role);
  return index ? tensors_[*index] : absent_;
}

Table Network::mask(Index layer, const Dropout& dropout) const {
  if (!training_) return {};
  return dropout_factors(values_[layer], dropout.rate, training_->seed, layer, training_->step);
}

Table Network::batch_norm(Index layer, const BatchNorm& norm) {
  const Table& x = values_[layer];
  ColumnStatistics running = {tensor(layer, Role::running_mean), tensor(layer, Role::running_var)};
  if (!training_) return standardize_columns(x, running, norm.eps);
  track(x, norm.momentum, running);
  tensors_[*graph_.find(layer, Role::running_mean)] = running.mean;
  tensors_[*graph_.find(layer, Role::running_var)] = running.variance;
  tensors_[*graph_.find(layer, Role::num_batches_tracked)](0, 0) += 1;
  return standardize_columns(x, column_statistics(x), norm.eps);
}

Table Network::apply(Index layer) {
  const Table& x = values_[layer];
  const Table& weight = tensor(layer, Role::weight);
  const Table& bias = tensor(layer, Role::bias);
  return match(
      graph_.layer(layer),
      [&](const Linear&) { return plus(product(x, transposed(weight)), bias); },
      [&](const Activation& activation) { return activate(activation, x); },
      [&](const Dropout& dropout) { return times(x, mask(layer, dropout)); },
      [&](const LayerNorm& norm) {
        return plus(times(standardize_rows(x, norm.eps), weight), bias);
      },
      [&](const BatchNorm& norm) { return plus(times(batch_norm(layer, norm), weight), bias); },
      [&](const Residual& residual) { return plus(x, values_[layer - residual.span]); },
      [&](const Flatten&) { return x; });
}

Table Network::forward(Table inputs, std::optional<Training> training) {
  training_ = training;
  values_.clear();
  values_.push_back(std::move(inputs));
  for (Index layer = 0; layer < graph_.size(); ++layer) values_.push_back(apply(layer));
  return values_.back();
}

Network::Gradients Network::backward(const Table& output_gradient) const {
  std::vector<Table> gradients(tensors_.size());
  std::vector<Table> from_residuals(graph_.size());
  Table dy = output_gradient;
  for (Index layer = graph_.size() - 1; layer >= 0; --layer) {
    const Table& x = values_[layer];
    const Table& weight = tensor(layer, Role::weight);
    const auto record = [&](Role role, const Table& gradient) {
      if (const auto index = graph_.find(layer, role)) gradients[*index] = gradient;
    };
    const auto record_norm = [&](const NormGradients& norm) {
      record(Role::weight, norm.weight);
      record(Role::bias, norm.bias);
      return norm.input;
    };
    const Table dx = match(
        graph_.layer(layer),
        [&](const Linear&) {
          record(Role::weight, product(transposed(dy), x));
          record(Role::bias, column_sums(dy));
          return product(dy, weight);
        },
        [&](const Activation& activation) { return times(dy, slopes(activation, x)); },
        [&](const Dropout& dropout) { return times(dy, mask(layer, dropout)); },
        [&](const LayerNorm& norm) {
          return record_norm(layer_norm_gradients(x, weight, dy, norm.eps));
        },
        [&](const BatchNorm& norm) {
          if (!training_) {
            const Table& variance = tensor(layer, Role::running_var);
            return tabulate(dy, [&](Index row, Index col) {
              return dy(row, col) * weight(0, col) / std::sqrt(variance(0, col) + norm.eps);
            });
          }
          return record_norm(batch_norm_gradients(x, weight, dy, norm.eps));
        },
        [&](const Residual& residual) {
          Table& sum = from_residuals[layer - residual.span];
          sum = plus(dy, sum);
          return dy;
        },
        [&](const Flatten&) { return dy; });
    dy = plus(dx, from_residuals[layer]);
  }
  return {gradients, dy};
}

}  // namespace lamina::reference
