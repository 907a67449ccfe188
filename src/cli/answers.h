#pragma once

// A model's predictions as CSV, in the targets' own units and spelling.

#include <fmt/format.h>

#include <string>
#include <vector>

#include "lamina/lamina.h"

namespace lamina::cli {

class Answers {
 public:
  /// Runs the model, so that nothing is written if that fails.
  Answers(const Model& model, const Predictor& predictor, MatrixView features, bool probabilities);

  /// An empty path is standard output. A failed write is an error, and leaves no file.
  void write(const std::string& path) const;

 private:
  void append(fmt::memory_buffer& text, Index row, Index col) const;

  Matrix values_;
  std::vector<std::string> headings_;
  std::vector<std::string> labels_;  // Ready for CSV. Empty if the values are not class indices.
  std::vector<Column> amounts_;      // Empty unless a schema has taken a mean from each column.
};

}  // namespace lamina::cli
