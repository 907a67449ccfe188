#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>

#include "arrays.h"
#include "bindings.h"
#include "settings.h"
#include "shared_model.h"
#include "tables.h"

namespace lamina::python {
namespace {

namespace fs = std::filesystem;
using Notes = std::map<std::string, std::string>;
using Values = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;

/// Binds a function of a model as a method that takes a turn.
template <class Result, class... Arguments>
auto in_turn(Result (*work)(Model&, Arguments...)) {
  return [work](SharedModel& shared, Arguments... arguments) {
    return shared.use([&](Model& model, Interpreter&) { return work(model, arguments...); });
  };
}

template <class Result, class... Arguments>
auto in_turn(Result (*work)(const Model&, Arguments...)) {
  return [work](SharedModel& shared, Arguments... arguments) {
    return shared.read([&](const Model& model) { return work(model, arguments...); });
  };
}

std::unique_ptr<SharedModel> new_model(nb::dict given) {
  const Settings settings(std::move(given));
  const Index inputs = settings.find<Index>("inputs").value_or(0);
  const std::string layers = settings.find<std::string>("layers").value_or("");
  const Initializer initializer = settings.initializer();
  return without_gil([&](Interpreter&) {
    return std::make_unique<SharedModel>(Model(inputs, parse_layers(layers), initializer));
  });
}

std::unique_ptr<SharedModel> load_model(const fs::path& path) {
  return without_gil(
      [&](Interpreter&) { return std::make_unique<SharedModel>(Model::load(path)); });
}

/// Changes nothing unless every name and shape is right.
void set_tensors(Model& model, const std::map<std::string, Values>& tensors) {
  for (const auto& [name, values] : tensors) {
    const std::vector<Index> shape = model.tensor(name).shape;
    if (std::ranges::equal(shape, std::span(values.shape_ptr(), values.ndim()))) continue;
    std::string message = "tensor " + name + " must have shape (";
    for (const Index size : shape)
      message.append(message.ends_with('(') ? "" : ", ").append(std::to_string(size));
    throw Error(ErrorKind::invalid_argument, message + ")");
  }
  for (const auto& [name, values] : tensors) model.set_tensor(name, {values.data(), values.size()});
}

void standardize_arrays(Model& model, const Rows& features, const std::optional<Rows>& targets) {
  model.set_scaling(standard_scaling(view_of(features)),
                    targets ? standard_scaling(view_of(*targets)) : Scaling{});
}

/// Every column is a number, whatever it looks like. With no targets, the outputs stay as they are.
void standardize_tables(Model& model, const Table& features, const std::optional<Table>& targets) {
  const auto columns_of = [](Index count, const std::vector<std::string>& names) {
    std::vector<Column> columns;
    columns.reserve(count);
    for (Index col = 0; col < count; ++col)
      columns.push_back({.name = names.empty() ? "" : names[col], .position = col});
    return columns;
  };
  Schema schema = {.features = columns_of(features.cols(), features.names()),
                   .table_columns = features.cols(),
                   .separate_targets = true};
  if (targets) schema.targets = columns_of(targets->cols(), targets->names());
  schema = schema.fitted({features, {}, targets});
  if (!targets) schema.targets = columns_of(model.outputs(), {});
  model.set_schema(std::move(schema));
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<SharedModel>(module, "Model")
      .def_static("make", new_model)
      .def_static("load", load_model)
      .def("inputs", [](const SharedModel& shared) { return shared.network().inputs(); })
      .def("outputs", [](const SharedModel& shared) { return shared.network().outputs(); })
      .def("layers", [](const SharedModel& shared) { return to_string(shared.network().layers()); })
      .def("parameter_count",
           [](const SharedModel& shared) { return shared.network().parameter_count(); })
      .def("revision", &SharedModel::revision)
      .def("tensors",
           [](SharedModel& shared) { return to_numpy(shared.read(std::mem_fn(&Model::tensors))); })
      .def("copy",
           in_turn(+[](const Model& model) { return std::make_unique<SharedModel>(model); }))
      .def("loss", in_turn(+[](const Model& model) {
             return model.loss() ? std::optional(name(*model.loss())) : std::nullopt;
           }))
      .def("schema", in_turn(+[](const Model& model) {
             return model.schema() != nullptr ? std::optional(*model.schema()) : std::nullopt;
           }))
      .def("feature_means",
           in_turn(+[](const Model& model) { return model.feature_scaling().mean; }))
      .def("notes", in_turn(+[](const Model& model) { return Notes(model.notes()); }))
      .def("set_note", in_turn(+[](Model& model, const std::string& key, const std::string& text) {
             model.notes()[key] = text;
           }))
      .def("set_tensors", in_turn(set_tensors))
      .def("standardize_arrays", in_turn(standardize_arrays))
      .def("standardize_tables", on_tables(+[](SharedModel& shared, const Table& features,
                                               const std::optional<Table>& targets) {
             in_turn(standardize_tables)(shared, features, targets);
           }))
      .def("save", in_turn(+[](const Model& model, const fs::path& path) { model.save(path); }))
      .def("load_tensors",
           in_turn(+[](Model& model, const fs::path& path) { model.load_tensors(path); }))
      .def("export_onnx",
           in_turn(+[](const Model& model, const fs::path& path) { model.export_onnx(path); }));
}

}  // namespace lamina::python
