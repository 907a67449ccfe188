#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "lamina/export.h"
#include "lamina/matrix.h"

namespace lamina {

/// Samples that someone else owns. All three parts are in the same memory.
struct DataView {
  MatrixView features;
  /// One column per output or, for cross-entropy, one column of class indices counted from 0.
  MatrixView targets = {};
  /// Optional: one column. A row of weight 2 counts as that row twice.
  MatrixView weights = {};

  [[nodiscard]] Index rows() const { return features.rows; }
  [[nodiscard]] DataView slice(Index first, Index count) const {
    return {features.slice(first, count), targets.slice(first, count), weights.slice(first, count)};
  }
};

/// Samples in host memory.
struct Dataset {
  Matrix features;
  Matrix targets = {};
  Matrix weights = {};

  [[nodiscard]] DataView view() const { return {features, targets, weights}; }
  operator DataView() const { return view(); }  // NOLINT(google-explicit-constructor)
};

/// What a data file holds. The first axis gives the rows, and the others are flattened in C order.
struct Array {
  Matrix values;
  bool pixels;    ///< The file held bytes, which have been divided by 255.
  bool integral;  ///< The file's element type is an integer or a boolean.
};

/// Reads an IDX or NPY file, gzipped or not, whatever its name. Unsigned bytes in an IDX file are
/// taken as pixels and divided by 255.
LAMINA_API Array read_features(const std::filesystem::path& path);

/// The same for labels, targets and row weights, which are never rescaled.
LAMINA_API Array read_targets(const std::filesystem::path& path);

struct Split {
  DataView train;
  DataView validation;
};

struct SplitOptions {
  double fraction = 0.1;  ///< The share of rows held out; in (0, 1).
  bool stratify = false;  ///< Hold out that share of each value in the first target column.
  std::uint64_t seed = 0;
};

/// Moves randomly chosen rows to the end of `data`, in place, and returns views of both parts.
LAMINA_API Split hold_out(Dataset& data, const SplitOptions& options);

/// Lists of rows, each in ascending order.
struct RowSplit {
  std::vector<Index> train;
  std::vector<Index> validation;
};

/// The rows that hold_out would keep and hold out of a data set with these targets, in host memory.
LAMINA_API RowSplit split_rows(MatrixView targets, const SplitOptions& options);

/// Maps column c to (x - mean[c]) / deviation[c]. Empty vectors leave values as they are.
struct Scaling {
  std::vector<float> mean = {};
  std::vector<float> deviation = {};

  [[nodiscard]] bool empty() const { return mean.empty(); }
  friend bool operator==(const Scaling&, const Scaling&) = default;
};

/// Each column's mean and deviation, found in double. A constant column gets deviation 1.
/// `weights` is empty, or one column that says how much each row counts.
LAMINA_API Scaling standard_scaling(MatrixView values, MatrixView weights = {});

}  // namespace lamina
