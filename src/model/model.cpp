#include "lamina/model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/host_memory.h"
#include "data/schema/matching.h"
#include "graph/initialize.h"
#include "lamina/schema.h"
#include "model/model_state.h"

namespace lamina {
namespace {

void check_scaling(const Scaling& scaling, Index columns, std::string_view what) {
  if (scaling.mean.empty() && scaling.deviation.empty()) return;
  require(std::ssize(scaling.mean) == columns && std::ssize(scaling.deviation) == columns,
          "the scaling of {} {} has {} means and {} deviations", columns, what, scaling.mean.size(),
          scaling.deviation.size());
  for (Index col = 0; col < columns; ++col) {
    const float deviation = scaling.deviation[col];
    require(std::isfinite(scaling.mean[col]) && std::isnormal(deviation) && deviation > 0,
            "column {} of the {} cannot be scaled by mean {} and deviation {}", col, what,
            scaling.mean[col], deviation);
  }
}

void copy_contents(ModelState& from, ModelState& to) {
  to.replace_weights(from.weights());
  to.feature_scaling = from.feature_scaling;
  to.target_scaling = from.target_scaling;
  to.schema = from.schema;
  to.loss = from.loss;
  to.notes = from.notes;
}

}  // namespace

Model::Model(Index inputs, std::vector<Layer> layers, const Initializer& initializer) {
  Graph graph(inputs, std::move(layers));
  require_host_memory(graph.parameter_count() * Index{sizeof(float)}, "the model's parameters");
  Weights weights = initial_weights(graph, initializer);
  state_ = std::make_shared<ModelState>(std::move(graph), std::move(weights));
}

Model::Model(const Model& other)
    : state_(std::make_shared<ModelState>(other.state_->graph, Weights())) {
  copy_contents(*other.state_, *state_);
}

Model& Model::operator=(Model other) {
  // A model that is moved takes its own trainers along, so those come first.
  const bool keeps_trainers = state_.use_count() > 1 && other.state_.use_count() == 1 &&
                              inputs() == other.inputs() &&
                              to_string(layers()) == to_string(other.layers());
  if (keeps_trainers) {
    copy_contents(*other.state_, *state_);
  } else {
    state_ = std::move(other.state_);
  }
  return *this;
}

Index Model::inputs() const { return state_->graph.inputs(); }
Index Model::outputs() const { return state_->graph.outputs(); }
const std::vector<Layer>& Model::layers() const { return state_->graph.layers(); }
Index Model::parameter_count() const { return state_->graph.parameter_count(); }
const Scaling& Model::feature_scaling() const { return state_->feature_scaling; }
const Scaling& Model::target_scaling() const { return state_->target_scaling; }
const Schema* Model::schema() const { return state_->schema.get(); }
const std::optional<Loss>& Model::loss() const { return state_->loss; }
std::map<std::string, std::string>& Model::notes() { return state_->notes; }
const std::map<std::string, std::string>& Model::notes() const { return state_->notes; }

std::vector<Tensor> Model::tensors() const {
  const Weights& weights = state_->weights();
  std::vector<Tensor> tensors;
  for (const TensorSpec& spec : state_->graph.tensors()) {
    tensors.push_back({spec.name(), spec.shape, weights[tensors.size()]});
  }
  return tensors;
}

Tensor Model::tensor(std::string_view name) const {
  const std::size_t index = index_of(state_->graph, name);
  return {std::string(name), state_->graph.tensors()[index].shape, state_->weights()[index]};
}

void Model::set_tensor(std::string_view name, std::span<const float> values) {
  const std::size_t index = index_of(state_->graph, name);
  const Index size = state_->graph.tensors()[index].size();
  require(std::ssize(values) == size, "tensor {} holds {} values, not {}", name, size,
          values.size());
  std::ranges::copy(values, state_->edit_weights()[index].begin());
}

void Model::set_scaling(Scaling features, Scaling targets) {
  check_scaling(features, inputs(), "features");
  check_scaling(targets, outputs(), "targets");
  state_->edit_weights();
  state_->feature_scaling = std::move(features);
  state_->target_scaling = std::move(targets);
}

void Model::set_schema(Schema schema) {
  data::check_schema(schema);
  require(schema.inputs() == inputs(), "the table gives {} inputs, but the model takes {}",
          schema.inputs(), inputs());
  const bool has_classes = !schema.classes().empty();
  const bool one_logit = schema.classes().size() == 2 && outputs() == 1;
  require(schema.outputs() == outputs() || one_logit,
          "there are {} {}, but the model has {} outputs", schema.outputs(),
          has_classes ? "classes" : "targets", outputs());
  Scaling targets;
  if (std::ranges::any_of(schema.targets, [](const Column& c) { return c.deviation != 1; })) {
    targets.mean.resize(schema.targets.size());
    for (const Column& target : schema.targets)
      targets.deviation.push_back(static_cast<float>(target.deviation));
  }
  set_scaling({}, std::move(targets));
  state_->schema = std::make_shared<const Schema>(std::move(schema));
}

}  // namespace lamina
