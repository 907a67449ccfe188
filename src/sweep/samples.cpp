#include "sweep/samples.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/fail.h"
#include "train/data_checks.h"
#include "train/rows.h"

namespace lamina {
namespace {

std::shared_ptr<const SamplesState> of_arrays(Dataset owned, std::optional<DataView> borrowed,
                                              const SampleOptions& options) {
  auto state = std::make_shared<SamplesState>(options, std::move(owned));
  const DataView data = state->arrays = borrowed.value_or(state->owned.view());
  check_shapes(data, "the samples");
  require(data.features.memory == Memory::host, "the samples must be in host memory");
  require(!data.features.empty() && !data.targets.empty(), "the samples need features and targets");
  require(options.classes >= 0, "there cannot be {} classes", options.classes);
  check_finite(data, "the samples");
  return state;
}

std::vector<Index> table_rows(const SamplesState::TableRows& table, std::span<const Index> rows) {
  if (rows.empty()) return table.labelled;
  return rows | std::views::transform([&](Index row) { return table.labelled[row]; }) |
         std::ranges::to<std::vector>();
}

}  // namespace

Samples::Samples(const DataView& data, const SampleOptions& options)
    : state_(of_arrays({}, data, options)) {}

Samples::Samples(Dataset data, const SampleOptions& options)
    : state_(of_arrays(std::move(data), std::nullopt, options)) {}

Samples::Samples(const Labelled& data, const SampleOptions& options)
    : Samples(data, infer_schema(data), options) {}

Samples::Samples(Labelled data, Schema schema, const SampleOptions& options, Matrix weights) {
  require(!schema.targets.empty(), "the samples need targets");
  require(weights.view().empty() || (weights.rows() == data.table.rows() && weights.cols() == 1),
          "there are {} rows, but {} x {} weights", data.table.rows(), weights.rows(),
          weights.cols());
  std::vector<Index> labelled = schema.labelled_rows(data);
  auto state = std::make_shared<SamplesState>(
      options, Dataset{{}, schema.encode_targets(data, labelled), std::move(weights)});
  state->arrays = state->owned;
  state->table = {std::move(data), std::move(schema), std::move(labelled)};
  state_ = std::move(state);
}

Index Samples::rows() const { return state_->rows(); }

Dataset Samples::encoded_for(const Model& model, const Loss& loss) const {
  return state_->encode(model.schema(), loss);
}

void Preprocessing::give_to(Model& model) const {
  Scaling own_features = model.feature_scaling();
  Scaling own_targets = model.target_scaling();
  if (schema) {
    model.set_schema(*schema);
  } else {
    model.set_scaling(features, targets);
  }
  if (!scales && !(own_features.empty() && own_targets.empty()))
    model.set_scaling(std::move(own_features), std::move(own_targets));
}

Index SamplesState::inputs() const { return table ? table->schema.inputs() : arrays.features.cols; }

Index SamplesState::outputs() const {
  if (table) return table->schema.outputs();
  return options.classes > 0 ? options.classes : arrays.targets.cols;
}

bool SamplesState::has_classes() const {
  return table ? !table->schema.classes().empty() : options.classes > 0;
}

Matrix SamplesState::classes_for(const Loss& loss) const {
  if (!classifies(loss)) return {};
  Matrix classes = targets_for(loss, Matrix(arrays.targets));
  // A chance counts as the likelier class. As a class of its own, it could never be held out.
  for (float& target : classes.values()) target = std::round(target);
  return classes.cols() == 1 ? std::move(classes) : Matrix();
}

Preprocessing SamplesState::fitted(std::span<const Index> rows, const Loss& loss) const {
  const bool scales_targets = options.scale_targets && !classifies(loss);
  if (table && options.keep_schema) return {table->schema};
  Preprocessing learnt = {.scales = options.scale_features || scales_targets};
  if (table) {
    learnt.schema = table->schema.fitted(table->data, table_rows(*table, rows),
                                         {options.scale_features, scales_targets, arrays.weights});
    return learnt;
  }
  const Matrix weights = gathered(arrays.weights, rows);
  if (options.scale_features)
    learnt.features = standard_scaling(gathered(arrays.features, rows), weights);
  if (scales_targets) learnt.targets = standard_scaling(gathered(arrays.targets, rows), weights);
  return learnt;
}

Dataset SamplesState::encode(const Schema* schema, const Loss& loss,
                             std::span<const Index> rows) const {
  require(table.has_value() == (schema != nullptr), "the model takes {}, but these samples are {}",
          table ? "arrays" : "a table", table ? "a table" : "arrays");
  Dataset data;
  if (table) {
    const std::vector<Index> chosen = table_rows(*table, rows);
    data = schema->encode(table->data, chosen);
    data.weights = gathered(arrays.weights, chosen);
  } else {
    data = {gathered(arrays.features, rows), gathered(arrays.targets, rows),
            gathered(arrays.weights, rows)};
  }
  data.targets = targets_for(loss, std::move(data.targets));
  return data;
}

bool is_one_hot(const Matrix& targets) {
  for (Index row = 0; row < targets.rows(); ++row) {
    const auto values = targets.values().subspan(row * targets.cols(), targets.cols());
    if (std::ranges::count(values, 1) != 1 || std::ranges::count(values, 0) != targets.cols() - 1)
      return false;
  }
  return targets.cols() > 1;
}

Matrix targets_for(const Loss& loss, Matrix targets) {
  if (!std::holds_alternative<CrossEntropy>(loss) || !is_one_hot(targets)) return targets;
  Matrix labels(targets.rows(), 1);
  for (Index row = 0; row < targets.rows(); ++row) {
    const float* first = &targets(row, 0);
    labels(row, 0) = static_cast<float>(std::find(first, first + targets.cols(), 1) - first);
  }
  return labels;
}

}  // namespace lamina
