#include <utility>

#include "c_api/boundary.h"
#include "c_api/results.h"
#include "lamina/schema.h"

using namespace lamina;
using namespace lamina::c_api;

namespace {

Initializer initializer_of(const lamina_model_options* pointer) {
  const auto options = current(pointer, 24, "lamina_model_options");
  return parse_initializer(options.initializer ? options.initializer : "pytorch", options.seed);
}

std::unique_ptr<lamina_model> handle_of(Model model) {
  return std::make_unique<lamina_model>(std::move(model));
}

}  // namespace

lamina_status lamina_model_create(int64_t inputs, const char* layers,
                                  const lamina_model_options* options, lamina_model** model) {
  return created(model, [&] {
    return handle_of(
        {inputs, parse_layers(text(layers, "the layer list")), initializer_of(options)});
  });
}

lamina_status lamina_model_copy(const lamina_model* model, lamina_model** copy) {
  return created(copy, [&] { return std::make_unique<lamina_model>(given(model, "the model")); });
}

lamina_status lamina_model_load(const char* path, lamina_model** model) {
  return created(model, [&] { return handle_of(Model::load(text(path, "the path"))); });
}

void lamina_model_free(lamina_model* model) { delete model; }

lamina_status lamina_model_save(const lamina_model* model, const char* path) {
  return guarded([&] { given(model, "the model").save(text(path, "the path")); });
}

lamina_status lamina_model_export_onnx(const lamina_model* model, const char* path) {
  return guarded([&] { given(model, "the model").export_onnx(text(path, "the path")); });
}

lamina_status lamina_model_shape(const lamina_model* model, int64_t* inputs, int64_t* outputs) {
  return guarded([&] {
    const Model& network = given(model, "the model");
    if (inputs) *inputs = network.inputs();
    if (outputs) *outputs = network.outputs();
  });
}

lamina_status lamina_model_class_name(const lamina_model* model, int64_t index, const char** name) {
  return guarded([&] {
    const Schema* schema = given(model, "the model").schema();
    const auto classes = schema ? schema->classes() : std::span<const std::string>();
    require(index >= 0 && index < std::ssize(classes),
            "the model has names for {} classes, and none for class {}", classes.size(), index);
    given(name, "the place for the name") = classes[index].c_str();
  });
}

lamina_status lamina_model_standardize(lamina_model* model, const lamina_data* train,
                                       bool targets_too) {
  return guarded([&] {
    require_no_schema(given(model, "the model"));
    const DataView data = view_of(train, "the training data");
    require(!data.features.empty(), "the training data has no features to standardise by");
    require(!targets_too || !data.targets.empty(),
            "the training data has no targets to standardise by");
    model->set_scaling(standard_scaling(data.features, data.weights),
                       targets_too ? standard_scaling(data.targets, data.weights) : Scaling());
  });
}

lamina_status lamina_model_tensors(const lamina_model* model, lamina_tensors** tensors) {
  return created(
      tensors, [&] { return std::make_unique<OwnedTensors>(given(model, "the model").tensors()); });
}

lamina_status lamina_model_set_tensor(lamina_model* model, const char* name, const float* values,
                                      int64_t count) {
  return guarded([&] {
    given(model, "the model").set_tensor(text(name, "the name"), list(values, count, "values"));
  });
}

lamina_status lamina_model_load_tensors(lamina_model* model, const char* path) {
  return guarded([&] { given(model, "the model").load_tensors(text(path, "the path")); });
}
