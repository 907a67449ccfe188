#include <fmt/ranges.h>

#include "columns.h"
#include "commands.h"
#include "common.h"

namespace lamina::cli {
namespace {

struct InfoSettings {
  std::string model;
  bool json = false;
};

void declare_info(CLI::App& app, InfoSettings& s) {
  app.add_option("MODEL", s.model, "A model that lamina saved");
  add_json_flag(app, s.json);
}

void show_devices(bool as_json) {
  Json json = {{"version", version()}};
  std::string text = fmt::format("lamina {}\n", version());
  for (const auto& [device, hardware, precisions] : devices()) {
    std::vector<std::string_view> names;
    names.reserve(precisions.size());
    for (const Precision precision : precisions) names.push_back(name(precision));
    json["devices"].push_back(
        {{"device", to_string(device)}, {"hardware", hardware}, {"precisions", names}});
    text += fmt::format("{:<12}{}: {}\n", to_string(device), hardware, fmt::join(names, ", "));
  }
  if (as_json) return print(json);
  fmt::print("{}", text);
}

void show_model(const Model& model, bool as_json) {
  Json json = {{"inputs", model.inputs()},
               {"outputs", model.outputs()},
               {"layers", to_string(model.layers())},
               {"parameters", model.parameter_count()},
               {"loss", model.loss() ? Json(name(*model.loss())) : Json()},
               {"scales_features", scales_features(model)},
               {"scales_targets", !model.target_scaling().empty()}};
  std::string text;
  for (const auto& item : json.items()) {
    const Json& value = item.value();
    text += fmt::format("{:<24}{}\n", item.key(),
                        value.is_string() ? value.get<std::string>() : value.dump());
  }
  for (const Tensor& tensor : model.tensors()) {
    json["tensors"][tensor.name] = tensor.shape;
    text += fmt::format("{:<24}[{}]\n", tensor.name, fmt::join(tensor.shape, ", "));
  }
  if (const Schema* schema = model.schema()) {
    json["schema"] = to_json(*schema);
    text += describe(*schema);
  }
  if (as_json) return print(json);
  fmt::print("{}", text);
}

void info(const InfoSettings& s) {
  if (s.model.empty()) return show_devices(s.json);
  show_model(Model::load(s.model), s.json);
}

}  // namespace

void add_info(CLI::App& app) {
  add_command(app, "info", "Describe a model, or list the devices", declare_info, info);
}

}  // namespace lamina::cli
