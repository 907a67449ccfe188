#pragma once

#include <memory>
#include <optional>

#include "lamina/data.h"
#include "lamina/device.h"
#include "lamina/export.h"
#include "lamina/matrix.h"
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

/// Runs a copy of a model with dropout off and with running statistics. Any number of threads may
/// share it. On the CPU, each of them works through a small batch by itself, with no lock and, if
/// it gives the memory for the result, no allocation. Larger batches take turns.
// NOLINTBEGIN(modernize-use-nodiscard): a call may be made only to warm up.
class LAMINA_API Predictor {
 public:
  explicit Predictor(const Model& model, const PredictorOptions& options = {});
  Predictor(Predictor&& other) noexcept;
  Predictor& operator=(Predictor&& other) noexcept;
  ~Predictor();

  /// The last layer's values: logits, or estimates in the targets' own units.
  Matrix outputs(MatrixView features) const;
  /// The same into your memory. For device memory, it returns once the work is queued.
  void outputs(MatrixView features, MatrixSpan result) const;

  /// The softmax of the outputs or, for binary cross-entropy, the sigmoid of each.
  Matrix probabilities(MatrixView features) const;
  void probabilities(MatrixView features, MatrixSpan result) const;

  /// One column with the likeliest class or, for binary cross-entropy, a 0 or 1 for each output.
  /// Outputs that are NaN give NaN.
  Matrix classes(MatrixView features) const;

  /// Turns a gradient with respect to the `outputs` of these features into one with respect to the
  /// features. With a 1 in column c of a row, and 0 elsewhere, that is output c's own gradient.
  Matrix input_gradient(MatrixView features, MatrixView output_gradient) const;
  void input_gradient(MatrixView features, MatrixView output_gradient, MatrixSpan result) const;

  Metrics evaluate(const DataView& data) const;

  /// Where the latest work ran. Empty until the first arrives, whose size guides Device::automatic.
  [[nodiscard]] std::optional<Placement> placement() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};
// NOLINTEND(modernize-use-nodiscard)

}  // namespace lamina
