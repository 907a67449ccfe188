#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lamina/samples.h"

namespace lamina {

/// What a fit learns from its training rows besides its weights: a schema, or else scalings.
struct Preprocessing {
  std::optional<Schema> schema = {};
  Scaling features = {};
  Scaling targets = {};
  bool scales = false;  ///< Otherwise a model keeps any scaling that it has.

  void give_to(Model& model) const;
};

/// What Samples hold. Its rows are counted among those that have targets.
struct SamplesState {
  struct TableRows {
    Labelled data;
    Schema schema;
    std::vector<Index> labelled;
  };

  static const SamplesState& of(const Samples& samples) { return *samples.state_; }

  [[nodiscard]] Index rows() const { return arrays.targets.rows; }
  /// Before any fitting, which may change a table's.
  [[nodiscard]] Index inputs() const;
  [[nodiscard]] Index outputs() const;
  [[nodiscard]] bool has_classes() const;

  /// One column with each row's class, to split by. Empty where the loss has no such thing.
  [[nodiscard]] Matrix classes_for(const Loss& loss) const;

  /// From these rows alone.
  [[nodiscard]] Preprocessing fitted(std::span<const Index> rows, const Loss& loss) const;
  /// These rows, or all if none are listed. `schema` is null for arrays.
  [[nodiscard]] Dataset encode(const Schema* schema, const Loss& loss,
                               std::span<const Index> rows = {}) const;

  SampleOptions options;
  Dataset owned = {};
  /// Of a table, only the labelled rows' targets, and all its rows' weights.
  DataView arrays = {};
  std::optional<TableRows> table = {};
};

}  // namespace lamina
