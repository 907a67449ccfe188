#include "review.h"

#include "experiment.h"

namespace lamina::cli {

void Review::declare_report(CLI::App& app) {
  app.add_option("--report", path_, "Write plots and findings here, as one HTML file")
      ->type_name("FILE")
      ->check([](const std::string& path) { return path.empty() ? "it needs a file's name" : ""; });
}

void Review::declare(CLI::App& app) {
  declare_report(app);
  app.add_flag("--no-diagnosis", no_diagnosis_, "Do not look for faults in the trained model");
}

void Review::check(const FitSettings& fit, const std::vector<std::string>& outputs) const {
  if (!reports()) return;
  std::vector<std::string> inputs = fit.data.paths();
  inputs.push_back(fit.init);
  check_writable(path_, inputs);
  for (const std::string& output : outputs) {
    if (is_same_file(path_, output)) refuse("--report needs a file of its own, not {}", output);
  }
}

std::optional<Diagnosis> Review::attempt(const std::function<Diagnosis()>& make) const {
  if (no_diagnosis_) return std::nullopt;
  try {
    return make();
  } catch (const Error& error) {
    say("warning  there is no diagnosis: {}\n", error.what());
    return std::nullopt;
  }
}

std::optional<Diagnosis> Review::diagnose(const Fit& fit, const Scores& scores) const {
  DiagnosisOptions options = {.validation = fit.data.validation(),
                              .train_loss = scores.front().second.loss(),
                              .inspect = {.threads = fit.settings.hardware.device().threads}};
  if (options.validation) options.validation_loss = scores[1].second.loss();
  return attempt(
      [&] { return lamina::diagnose(fit.model, fit.history, fit.data.train(), options); });
}

std::optional<Diagnosis> Review::diagnose(const SweepResult& result, const Experiment& experiment,
                                          const Scores& scores) const {
  if (!result.winner) return std::nullopt;
  return attempt([&] {
    const Model& model = result.winner->model;
    const SweepOptions& sweep = experiment.options();
    DiagnosisOptions options = {.train_loss = scores.front().second.loss(),
                                .inspect = {.threads = sweep.conditions.device.threads}};
    Dataset held;
    if (sweep.validation)
      options.validation = held = sweep.validation->encoded_for(model, *model.loss());
    return lamina::diagnose(result, options);
  });
}

void print(const std::optional<Diagnosis>& diagnosis) {
  if (diagnosis) fmt::print("{}", to_string(*diagnosis));
}

void add_to(Json& json, const std::optional<Diagnosis>& diagnosis) {
  if (!diagnosis) return;
  Json& all = json["diagnosis"] = {{"healthy", diagnosis->findings.empty()},
                                   {"overview", diagnosis->overview},
                                   {"findings", Json::array()},
                                   {"layers", Json::array()}};
  for (const Finding& finding : diagnosis->findings) {
    Json entry = {{"problem", name(finding.problem)},
                  {"summary", finding.summary},
                  {"evidence", finding.evidence},
                  {"advice", finding.advice}};
    if (finding.layer) entry["layer"] = *finding.layer;
    all["findings"].push_back(std::move(entry));
  }
  for (const LayerFigures& layer : diagnosis->layers) {
    Json entry = {{"position", layer.position},   {"layer", to_string({layer.layer})},
                  {"width", layer.width},         {"mean", layer.mean},
                  {"deviation", layer.deviation}, {"percentiles", layer.percentiles}};
    for (const auto& [key, value] : {std::pair("dead", layer.dead),
                                     {"saturated", layer.saturated},
                                     {"weight_norm", layer.weight_norm},
                                     {"gradient_norm", layer.gradient_norm}}) {
      if (value) entry[key] = *value;
    }
    all["layers"].push_back(std::move(entry));
  }
}

}  // namespace lamina::cli
