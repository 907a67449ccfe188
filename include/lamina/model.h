#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lamina/data.h"
#include "lamina/export.h"
#include "lamina/layers.h"
#include "lamina/loss.h"
#include "lamina/matrix.h"

namespace lamina {

/// How linear layers start. All but `pytorch` leave the biases at zero.
struct Initializer {
  enum class Scheme {
    pytorch,  ///< Weights and biases uniform in ±1/√inputs.
    kaiming,  ///< Normal, with deviation √(2/inputs).
    xavier,   ///< Uniform in ±√(6/(inputs + width)).
    normal,   ///< Normal, with the deviation below.
  };

  Scheme scheme = Scheme::pytorch;
  float deviation = 0.01f;
  std::uint64_t seed = 0;
};

/// "pytorch", "kaiming", "xavier" or "normal:DEVIATION".
LAMINA_API Initializer parse_initializer(std::string_view text, std::uint64_t seed = 0);

/// One named tensor, under its name in a PyTorch nn.Sequential: "0.weight", "1.running_mean".
struct Tensor {
  std::string name;
  std::vector<Index> shape;
  std::vector<float> values;  ///< Row-major.
};

struct ModelState;
struct Schema;

/// A network and its weights. Copies are independent. A model that a Trainer works on always shows
/// the trainer's latest weights, and the trainer sees every change made here.
class LAMINA_API Model {
 public:
  Model(Index inputs, std::vector<Layer> layers, const Initializer& initializer = {});
  Model(const Model& other);
  Model(Model&& other) noexcept = default;
  /// If the layers are the same, this model's trainers go on with the new weights. Otherwise they
  /// keep the old network to themselves.
  Model& operator=(Model other);
  ~Model() = default;

  [[nodiscard]] Index inputs() const;
  [[nodiscard]] Index outputs() const;
  [[nodiscard]] const std::vector<Layer>& layers() const;
  /// How many values training can change.
  [[nodiscard]] Index parameter_count() const;

  /// Copies of the parameters and running statistics, in layer order.
  [[nodiscard]] std::vector<Tensor> tensors() const;
  [[nodiscard]] Tensor tensor(std::string_view name) const;
  void set_tensor(std::string_view name, std::span<const float> values);

  /// The network sees scaled features and learns scaled targets, while callers pass and receive
  /// values in their own units. Both scalings are saved with the model.
  void set_scaling(Scaling features, Scaling targets = {});
  [[nodiscard]] const Scaling& feature_scaling() const;
  [[nodiscard]] const Scaling& target_scaling() const;

  /// Records how a table's rows become this model's features and targets, to be saved with it.
  /// Both scalings are replaced: the schema scales the features, and leaves only the targets'
  /// deviations to the model.
  void set_schema(Schema schema);
  /// Null for a model that takes arrays as they are.
  [[nodiscard]] const Schema* schema() const;

  /// The loss that it was last trained with, which says what its outputs mean.
  [[nodiscard]] const std::optional<Loss>& loss() const;

  /// Any text that should be saved with the model.
  [[nodiscard]] std::map<std::string, std::string>& notes();
  [[nodiscard]] const std::map<std::string, std::string>& notes() const;

  /// Writes a safetensors file. The path holds the whole old file or the whole new one at every
  /// moment. Weights that are not finite are refused.
  void save(const std::filesystem::path& path) const;
  [[nodiscard]] static Model load(const std::filesystem::path& path);
  /// Takes every tensor from a safetensors file, such as a saved PyTorch state_dict. Names and
  /// shapes must match exactly. On an error the model is left as it was.
  void load_tensors(const std::filesystem::path& path);
  /// Writes an ONNX file, as atomically as `save`, that predicts as this model does: schema,
  /// scalings and layers. docs/file-format.md gives its inputs and outputs.
  void export_onnx(const std::filesystem::path& path) const;

 private:
  friend struct ModelState;
  explicit Model(std::shared_ptr<ModelState> state) : state_(std::move(state)) {}

  std::shared_ptr<ModelState> state_;
};

/// A model that applies `layers` in order to rows of `inputs` features.
inline Model sequential(Index inputs, std::vector<Layer> layers,
                        const Initializer& initializer = {}) {
  return {inputs, std::move(layers), initializer};
}

}  // namespace lamina
