// Replays training runs that PyTorch recorded in float64. tests/fixtures/make_fixtures.py gives
// their layout. LAMINA_MORE_FIXTURES may name a second folder of them.

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

#include "io/safetensors.h"
#include "plan/chain_planner.h"
#include "support/devices.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

using nlohmann::json;

/// A setting that is absent or null has its default.
template <class Value>
Value setting(const json& source, const char* key, const Value& otherwise) {
  return source.contains(key) && !source[key].is_null() ? source[key].get<Value>() : otherwise;
}

Layer layer_from(const json& layer) {
  const std::string type = layer["type"];
  if (type == "linear") return Linear{layer["out_features"], setting(layer, "bias", true)};
  if (type == "layernorm") return LayerNorm{setting(layer, "eps", 1e-5f)};
  if (type == "batchnorm")
    return BatchNorm{setting(layer, "eps", 1e-5f), setting(layer, "momentum", 0.1f)};
  if (type == "leaky_relu") return LeakyReLU(setting(layer, "negative_slope", 0.01f));
  if (type == "elu") return ELU(setting(layer, "alpha", 1.0f));
  if (type == "sine") return Sine(setting(layer, "frequency", 1.0f));
  if (type == "residual") return Residual{layer["span"]};
  return parse_layers(type).front();
}

Loss loss_from(const json& loss) {
  const std::string type = loss["type"];
  if (type == "huber") return Huber{setting(loss, "delta", 1.0f)};
  if (type == "bce_with_logits") return BCEWithLogits{setting(loss, "pos_weight", Floats())};
  if (type != "cross_entropy") return parse_loss(type);
  return CrossEntropy{setting(loss, "weight", Floats()), setting(loss, "label_smoothing", 0.0f)};
}

Optimizer optimizer_from(const json& optimizer) {
  const std::string type = optimizer["type"];
  const double lr = optimizer["lr"];
  const double momentum = setting(optimizer, "momentum", 0.0);
  const double eps = setting(optimizer, "eps", 1e-8);
  const double decay = setting(optimizer, "weight_decay", type == "adamw" ? 0.01 : 0.0);
  const bool decoupled = setting(optimizer, "decoupled", false);
  const auto [beta1, beta2] = setting(optimizer, "betas", std::pair(0.9, 0.999));
  if (type == "sgd")
    return SGD{lr, momentum, setting(optimizer, "nesterov", false), decay, decoupled};
  if (type == "adam") return Adam{lr, beta1, beta2, eps, decay};
  if (type == "adamw") return AdamW{lr, beta1, beta2, eps, decay};
  return RMSprop{lr, setting(optimizer, "alpha", 0.99), eps, momentum, decay, decoupled};
}

Schedule schedule_from(const json& schedule) {
  if (schedule.is_null()) return ConstantRate{};
  if (schedule["type"] == "step") return StepDecay{schedule["epochs"], schedule["factor"]};
  if (schedule["type"] == "cosine") return Cosine{schedule["floor"]};
  return Plateau{schedule["patience"], schedule["factor"], schedule["threshold"]};
}

class Recording {
 public:
  explicit Recording(const std::filesystem::path& path) {
    io::TensorFile file = io::read_safetensors(path);
    recipe = json::parse(file.metadata.at("description"));
    for (Tensor& tensor : file.tensors) tensors_[tensor.name] = std::move(tensor);
  }

  [[nodiscard]] MatrixView matrix(const std::string& name) const {
    if (!tensors_.contains(name)) return {};
    const Tensor& tensor = tensors_.at(name);
    return {tensor.values.data(), tensor.shape[0], std::ssize(tensor.values) / tensor.shape[0]};
  }

  [[nodiscard]] Model initial_model() const {
    std::vector<Layer> layers;
    for (const json& layer : recipe["layers"]) layers.push_back(layer_from(layer));
    Model model = sequential(matrix("x").cols, layers);
    for (const Tensor& tensor : model.tensors())
      model.set_tensor(tensor.name, tensors_.at("init." + tensor.name).values);
    return model;
  }

  [[nodiscard]] Trainer trainer(Model& model, const Device& device, Path path) const {
    return {model,
            loss_from(recipe["loss"]),
            optimizer_from(recipe["optimizer"]),
            {.device = device,
             .path = path,
             .clip_norm = setting(recipe, "clip_norm", 0.0),
             .frozen = setting(recipe, "frozen", std::vector<Index>())}};
  }

  void expect(const std::string& name, const Floats& got) const {
    const Floats& want = tensors_.at(name).values;
    const float largest = std::abs(std::ranges::max(want, {}, [](float x) { return std::abs(x); }));
    EXPECT_THAT(got, Near(want, 2e-5f * largest + 1e-6f)) << name;
  }

  /// The tensors must be just those that the recording has under the prefix.
  void expect_all(const std::string& prefix, const std::vector<Tensor>& got) const {
    for (const Tensor& tensor : got) expect(prefix + tensor.name, tensor.values);
    EXPECT_EQ(std::ssize(got), std::ranges::count_if(tensors_, [&](const auto& entry) {
                return entry.first.starts_with(prefix);
              }));
  }

  json recipe;

 private:
  std::map<std::string, Tensor> tensors_;
};

void replay(const Recording& recording, const Device& device, Path path) {
  const DataView data = {recording.matrix("x"), recording.matrix("y"),
                         recording.matrix("row_weights")};

  Model first = recording.initial_model();
  Trainer stepper = recording.trainer(first, device, path);
  recording.expect("output", values_of(stepper.forward(data.features)));
  stepper.step(data);
  recording.expect("loss", {static_cast<float>(stepper.take_metrics().loss)});
  recording.expect_all("grad.", stepper.gradients());

  Model model = recording.initial_model();
  const History history =
      recording.trainer(model, device, path)
          .fit(data, {.epochs = recording.recipe["steps"],
                      .batch_size = FitOptions::all_rows,
                      .schedule = schedule_from(setting(recording.recipe, "schedule", json())),
                      .warmup_steps = setting<Index>(recording.recipe, "warmup_steps", 0)});
  Floats losses;
  for (const Epoch& epoch : history.epochs) losses.push_back(static_cast<float>(epoch.train.loss));
  recording.expect("losses", losses);
  recording.expect_all("final.", model.tensors());
  recording.expect(
      "final_output",
      values_of(Predictor(model, {device, Precision::fp32, path}).outputs(data.features)));

  // A fit leaves the gradients of its last step.
  Model last = recording.initial_model();
  Trainer fitter = recording.trainer(last, device, path);
  fitter.fit(data, {.batch_size = FitOptions::all_rows});
  EXPECT_EQ(fitter.placement()->path, path);
  recording.expect_all("grad.", fitter.gradients());
}

std::vector<Path> paths_for(const Model& model, const Device& device) {
  if (device.kind == Device::Kind::reference ||
      !chain_obstacle(Graph(model.inputs(), model.layers()), true).empty())
    return {Path::layered};
  // On a GPU the fused path needs 16 bits.
  if (device.kind == Device::Kind::cuda) return {Path::layered, Path::resident};
  return {Path::layered, Path::fused, Path::resident};
}

void replay_all(const std::filesystem::path& folder, const Device& device) {
  std::map<Path, int> counts;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
    if (file.extension() != ".safetensors") continue;
    const Recording recording(file);
    for (const Path path : paths_for(recording.initial_model(), device)) {
      SCOPED_TRACE(file.stem().string() + ", " + std::string(name(path)));
      replay(recording, device, path);
      ++counts[path];
    }
  }
  EXPECT_GT(counts[Path::layered], 0) << folder;
  for (const auto& [path, count] : counts)
    std::cout << count << " recordings from " << folder << ", " << name(path) << '\n';
}

using PyTorch = OnDevice;

// CTest and scripts/gpu-check run the tests from the root of the source tree.
TEST_P(PyTorch, RecordingsAreReproduced) { replay_all("tests/fixtures", device()); }

TEST_P(PyTorch, MoreRecordingsAreReproduced) {
  const char* folder = std::getenv("LAMINA_MORE_FIXTURES");
  if (folder == nullptr) GTEST_SKIP() << "LAMINA_MORE_FIXTURES is not set";
  replay_all(folder, device());
}

LAMINA_TEST_ON(PyTorch, all_devices());

}  // namespace
}  // namespace lamina::testing
