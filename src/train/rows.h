#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <tuple>
#include <utility>

#include "lamina/data.h"

namespace lamina {

/// Equal for views of the same values.
struct DataKey {
  explicit DataKey(const DataView& data)
      : parts{part(data.features), part(data.targets), part(data.weights)} {}

  friend auto operator<=>(const DataKey&, const DataKey&) = default;

  using Part = std::tuple<const float*, Index, Index, Index>;
  static Part part(MatrixView view) { return {view.data, view.rows, view.cols, view.stride}; }
  std::array<Part, 3> parts;
};

/// The same for lists of rows.
using ListKey = std::pair<const Index*, std::size_t>;

/// A copy of these rows in host memory, or of all if none are listed. Empty if `from` is.
inline Matrix gathered(MatrixView from, std::span<const Index> rows) {
  if (from.empty()) return {};
  if (rows.empty()) return Matrix(from);
  Matrix to(std::ssize(rows), from.cols);
  for (Index row = 0; row < to.rows(); ++row)
    std::copy_n(from.data + rows[row] * from.stride, from.cols, &to(row, 0));
  return to;
}

/// All the rows of a data set, or a list of them.
struct Rows {
  DataView data;
  std::span<const Index> chosen = {};

  [[nodiscard]] Index count() const { return chosen.empty() ? data.rows() : std::ssize(chosen); }
  [[nodiscard]] Index operator[](Index position) const {
    return chosen.empty() ? position : chosen[position];
  }

  /// Just these rows. A list of them is copied, from host memory, into `copy`.
  DataView together(Dataset& copy) const {
    if (chosen.empty()) return data;
    copy = {gathered(data.features, chosen), gathered(data.targets, chosen),
            gathered(data.weights, chosen)};
    return copy;
  }
};

}  // namespace lamina
