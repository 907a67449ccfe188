#pragma once

#include <string>

#include "lamina/model.h"
#include "lamina/predictor.h"

namespace lamina::report {

/// A model's answers to some rows, in the user's own units and words.
struct Answers {
  /// Of a sample of the rows, if there are many.
  Answers(const Model& model, const DataView& data);

  /// Classes or, for regression, the outputs.
  [[nodiscard]] Matrix predict(MatrixView features) const;

  /// The class of a row or, for regression, its target.
  [[nodiscard]] double actual(Index row, Index col = 0) const;
  [[nodiscard]] double predicted(Index row, Index col = 0) const;
  /// For regression, what is added to an output for the user.
  [[nodiscard]] double offset(Index col) const;

  /// 0 for regression. Under binary cross-entropy, each column has two.
  [[nodiscard]] Index classes() const;
  [[nodiscard]] std::string class_name(Index label) const;
  [[nodiscard]] std::string target_name(Index col) const;
  /// Whether each input is one number of the user's, and not a part of a category or a date.
  [[nodiscard]] bool has_plain_features() const;
  [[nodiscard]] std::string feature_name(Index col) const;
  /// An input's value as the user had it.
  [[nodiscard]] double feature_value(Index col, double input) const;

  const Schema* schema;
  Loss loss;
  Index outputs;
  Dataset rows;
  Predictor predictor;
  Matrix predictions;
};

// The pictures of a model's answers, as SVG.
std::string confusion_picture(const Answers& answers, Index col);
/// For two features and one target.
std::string map_picture(const Answers& answers, const Model& model);

}  // namespace lamina::report
