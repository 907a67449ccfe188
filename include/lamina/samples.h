#pragma once

#include <memory>
#include <utility>

#include "lamina/data.h"
#include "lamina/export.h"
#include "lamina/loss.h"
#include "lamina/model.h"
#include "lamina/schema.h"

namespace lamina {

struct SampleOptions {
  /// For arrays whose targets are class indices: how many classes there are.
  Index classes = 0;
  /// Whether each fit standardises by its own training rows. Classes are never scaled. With
  /// neither, a model keeps any scaling that it comes with.
  bool scale_features = true;
  bool scale_targets = true;
  /// For a table: take the schema as it is, as for models that start from trained weights.
  bool keep_schema = false;
};

struct SamplesState;

/// Rows with targets as they were read, for sweeps and curves, where every fit learns its own
/// scaling, fill values and categories. Copies share the rows.
class LAMINA_API Samples {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  /// Arrays in host memory, which must outlive this and its copies.
  Samples(const DataView& data, const SampleOptions& options = {});
  Samples(Dataset data, const SampleOptions& options = {});
  /// A table, with the schema that infer_schema gives it by default.
  Samples(const Labelled& data, const SampleOptions& options = {});
  // NOLINTEND(google-explicit-constructor)
  /// Rows with no target are left out. `weights` is empty, or has a row for each of the table's.
  Samples(Labelled data, Schema schema, const SampleOptions& options = {}, Matrix weights = {});

  [[nodiscard]] Index rows() const;

  /// All the rows, as a model takes them: a table's go through the model's own schema.
  [[nodiscard]] Dataset encoded_for(const Model& model, const Loss& loss) const;

 private:
  friend struct SamplesState;
  std::shared_ptr<const SamplesState> state_;
};

/// Whether there are several columns, and each row is all 0 but for one 1.
LAMINA_API bool is_one_hot(const Matrix& targets);

/// For cross-entropy, turns one-hot rows into class indices.
LAMINA_API Matrix targets_for(const Loss& loss, Matrix targets);

}  // namespace lamina
