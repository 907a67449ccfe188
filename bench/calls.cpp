// Times the library's calls that the command line has no way to: fit_all, and a predictor that is
// kept. bench/peers gives it a request as JSON on standard input, and reads JSON back.

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/stopwatch.h"
#include "lamina/lamina.h"

namespace lamina::bench {
namespace {

using nlohmann::json;

Device device_of(const json& request) {
  Device device = parse_device(request["device"].get<std::string>());
  device.threads = request["threads"];
  return device;
}

Precision precision_of(const json& request) {
  return parse_precision(request["precision"].get<std::string>());
}

Model model_of(const json& description, Index inputs) {
  Model model = sequential(inputs, parse_layers(description["layers"].get<std::string>()));
  model.load_tensors(description["weights"].get<std::string>());
  return model;
}

std::string remark_on(const Placement& placement) {
  return std::string(name(placement.path)) + " on " + to_string(placement.device);
}

/// The seconds of each whole call, and the losses after the first.
json time_fits(const json& request, const Matrix& features) {
  const Matrix targets = read_targets(request["targets"].get<std::string>()).values;
  const DataView data = {features, targets};
  const double rate = request["lr"];
  std::vector<Candidate> candidates;
  for (const json& model : request["models"]) {
    candidates.push_back({model_of(model, features.cols()),
                          parse_loss(request["loss"].get<std::string>()),
                          request["optimizer"] == "adam" ? Optimizer(Adam{rate}) : SGD{rate},
                          {request["epochs"], request["batch_size"], request["shuffle"]}});
  }
  const FitAllOptions options = {device_of(request), precision_of(request)};
  json answer;
  for (int run = 0; run <= request["runs"]; ++run) {
    std::vector<FitResult> results;
    answer["seconds"].push_back(seconds_of([&] { results = fit_all(candidates, data, options); }));
    if (run > 0) continue;
    answer["remark"] = remark_on(results.front().placement);
    for (const Candidate& each : candidates)
      answer["losses"].push_back(Predictor(each.model, {Device::cpu(1)}).evaluate(data).loss);
  }
  return answer;
}

/// The seconds for one batch, at best, and its first row of outputs.
json time_predictions(const json& request, const Matrix& features) {
  const Model model = model_of(request["models"][0], features.cols());
  const Predictor predictor(model, {device_of(request), precision_of(request)});
  Matrix outputs(features.rows(), model.outputs());
  const auto seconds_for = [&](Index calls) {
    return seconds_of([&] {
      for (Index call = 0; call < calls; ++call) predictor.outputs(features, outputs);
    });
  };
  Index calls = 1;
  while (seconds_for(calls) < 0.01) calls *= 2;
  double best = seconds_for(calls);
  for (int run = 0; run < request["runs"]; ++run) best = std::min(best, seconds_for(calls));
  return {{"seconds", best / static_cast<double>(calls)},
          {"outputs", outputs.values().first(model.outputs())},
          {"remark", remark_on(*predictor.placement())}};
}

}  // namespace
}  // namespace lamina::bench

int main() try {
  const auto request = nlohmann::json::parse(std::cin);
  const lamina::Array rows = lamina::read_features(request["features"].get<std::string>());
  std::cout << (request.contains("targets") ? lamina::bench::time_fits
                                            : lamina::bench::time_predictions)(request, rows.values)
            << '\n';
} catch (const std::exception& error) {
  std::cerr << "lamina_calls: " << error.what() << '\n';
  return 1;
}
