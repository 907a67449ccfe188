#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common.h"

namespace lamina::cli {

/// All that is said of a model on some rows.
class Scorecard {
 public:
  Scorecard(const Model& model, const Predictor& predictor, const DataView& data);

  [[nodiscard]] const Metrics& metrics() const { return metrics_; }
  [[nodiscard]] double loss() const { return metrics_.loss; }
  [[nodiscard]] Json json() const;
  [[nodiscard]] std::string line() const;
  /// Lines of a table; none if there are no classes, or too many to read.
  [[nodiscard]] std::string confusion() const;

 private:
  Metrics metrics_;
  std::optional<ClassScores> classes_;
  std::optional<double> mae_;
  std::vector<std::string> names_;
};

/// For each part of the data, by its name.
using Scores = std::vector<std::pair<std::string, Scorecard>>;

}  // namespace lamina::cli
