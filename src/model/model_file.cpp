// Models to and from safetensors files. docs/file-format.md gives the layout.

#include <fmt/ranges.h>

#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "base/names.h"
#include "base/overloaded.h"
#include "io/safetensors.h"
#include "lamina/model.h"
#include "model/model_state.h"
#include "model/schema_json.h"

namespace lamina {
namespace {

using nlohmann::json;

constexpr int file_version = 2;  // Version 1 is the same, but never has a schema.
const char* const version_key = "lamina.version";
const char* const model_key = "lamina.model";

json loss_to_json(const Loss& loss) {
  json result = {{"name", name(loss)}};
  match(
      loss, [&](const Huber& huber) { result["delta"] = huber.delta; },
      [&](const BCEWithLogits& bce) { result["positive_weights"] = bce.positive_weights; },
      [&](const CrossEntropy& entropy) {
        result["class_weights"] = entropy.class_weights;
        result["label_smoothing"] = entropy.label_smoothing;
      },
      [](const auto&) {});
  return result;
}

Loss loss_from_json(const json& source) {
  Loss loss = parse_loss(source.at("name").get<std::string>());
  match(
      loss, [&](Huber& huber) { source.at("delta").get_to(huber.delta); },
      [&](BCEWithLogits& bce) { source.at("positive_weights").get_to(bce.positive_weights); },
      [&](CrossEntropy& entropy) {
        source.at("class_weights").get_to(entropy.class_weights);
        source.at("label_smoothing").get_to(entropy.label_smoothing);
      },
      [](auto&) {});
  return loss;
}

json scaling_to_json(const Scaling& scaling) {
  return {{"mean", scaling.mean}, {"deviation", scaling.deviation}};
}

Scaling scaling_from_json(const json& source) {
  return {source.at("mean"), source.at("deviation")};
}

/// Moves the file's tensors into the graph's order, and insists that the two match.
Weights match_tensors(const Graph& graph, std::vector<Tensor> tensors) {
  std::map<std::string, Tensor*> unused;
  for (Tensor& tensor : tensors) unused[tensor.name] = &tensor;

  Weights weights;
  for (const TensorSpec& spec : graph.tensors()) {
    const auto found = unused.extract(spec.name());
    if (!found && spec.role == Role::num_batches_tracked) {  // PyTorch does without it too.
      weights.push_back({0});
      continue;
    }
    require(!found.empty(), "it has no tensor {}, which layer {} ({}) needs", spec.name(),
            spec.layer, to_string({graph.layer(spec.layer)}));
    require(found.mapped()->shape == spec.shape, "tensor {} has shape [{}], but must be [{}]",
            spec.name(), fmt::join(found.mapped()->shape, ", "), fmt::join(spec.shape, ", "));
    weights.push_back(std::move(found.mapped()->values));
  }
  if (!unused.empty()) {
    fail(ErrorKind::file, "no layer takes its tensor {}", unused.begin()->first);
  }
  if (const auto bad = first_non_finite(weights)) {
    fail(ErrorKind::file, "tensor {} is not finite", graph.tensors()[*bad].name());
  }
  return weights;
}

json description_in(const io::TensorFile& file) {
  require(file.metadata.contains(version_key) && file.metadata.contains(model_key),
          "it holds tensors but no lamina model; build the same layers and load it as their "
          "starting weights");
  const std::string& version = file.metadata.at(version_key);
  const int number = parse_number<int>(version).value_or(0);
  require(number >= 1 && number <= file_version,
          "it has format version {}, and this release reads up to {}; upgrade lamina", version,
          file_version);
  return json::parse(file.metadata.at(model_key));
}

/// Runs `read`, and blames the file for whatever it refuses.
template <class Read>
auto blaming(const std::filesystem::path& path, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    fail(ErrorKind::file, "{}: {}", path.string(), error.what());
  } catch (const json::exception& error) {
    fail(ErrorKind::file, "{}: the model's description is damaged: {}", path.string(),
         error.what());
  }
}

}  // namespace

void Model::save(const std::filesystem::path& path) const {
  state_->check_savable(path);
  json description = {{"inputs", inputs()},
                      {"layers", to_string(layers())},
                      {"loss", loss() ? loss_to_json(*loss()) : json()},
                      {"feature_scaling", scaling_to_json(feature_scaling())},
                      {"target_scaling", scaling_to_json(target_scaling())}};
  if (!notes().empty()) description["notes"] = notes();
  if (schema()) description["schema"] = schema_to_json(*schema());
  io::write_safetensors(
      path, {tensors(),
             {{version_key, std::to_string(file_version)},
              {model_key, description.dump(-1, ' ', false, json::error_handler_t::replace)}}});
}

Model Model::load(const std::filesystem::path& path) {
  io::TensorFile file = io::read_safetensors(path);
  return blaming(path, [&] {
    const json description = description_in(file);
    Graph graph(description.at("inputs"),
                parse_layers(description.at("layers").get<std::string>()));
    Weights weights = match_tensors(graph, std::move(file.tensors));
    Model model(std::make_shared<ModelState>(std::move(graph), std::move(weights)));
    if (description.contains("schema")) model.set_schema(schema_from_json(description["schema"]));
    model.set_scaling(scaling_from_json(description.at("feature_scaling")),
                      scaling_from_json(description.at("target_scaling")));
    if (const json& loss = description.at("loss"); !loss.is_null()) {
      model.state_->loss = loss_from_json(loss);
    }
    if (description.contains("notes")) description["notes"].get_to(model.notes());
    return model;
  });
}

void Model::load_tensors(const std::filesystem::path& path) {
  io::TensorFile file = io::read_safetensors(path);
  state_->replace_weights(
      blaming(path, [&] { return match_tensors(state_->graph, std::move(file.tensors)); }));
}

}  // namespace lamina
