#pragma once

#include <memory>
#include <optional>

#include "lamina/data.h"
#include "lamina/device.h"
#include "lamina/export.h"
#include "lamina/metrics.h"
#include "lamina/model.h"

namespace lamina {

struct PredictorOptions {
  Device device = {};
  Precision precision = Precision::fp32;
  Path path = Path::automatic;
  /// What the outputs mean and are scored by. Empty: the model's own loss.
  std::optional<Loss> loss = {};
};

/// Runs a copy of a model with dropout off and with running statistics. For one thread at a time.
class LAMINA_API Predictor {
 public:
  explicit Predictor(const Model& model, const PredictorOptions& options = {});
  Predictor(Predictor&& other) noexcept;
  Predictor& operator=(Predictor&& other) noexcept;
  ~Predictor();

  /// The last layer's values: logits, or estimates in the targets' own units.
  Matrix outputs(MatrixView features);

  /// The softmax of the outputs or, for binary cross-entropy, the sigmoid of each.
  Matrix probabilities(MatrixView features);

  /// One column with the likeliest class or, for binary cross-entropy, a 0 or 1 for each output.
  /// Outputs that are NaN give NaN.
  Matrix classes(MatrixView features);

  Metrics evaluate(const DataView& data);

  /// Where the work runs. Empty until the first work arrives, whose size guides Device::automatic.
  [[nodiscard]] std::optional<Placement> placement() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace lamina
