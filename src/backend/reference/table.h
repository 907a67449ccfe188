#pragma once

#include <vector>

#include "lamina/matrix.h"

namespace lamina::reference {

/// A dense matrix of doubles. A vector is a table of one row, and an absent one is empty.
struct Table {
  Index rows = 0;
  Index cols = 0;
  std::vector<double> values = std::vector<double>(rows * cols);

  [[nodiscard]] bool empty() const { return values.empty(); }
  double& operator()(Index row, Index col) { return values[row * cols + col]; }
  double operator()(Index row, Index col) const { return values[row * cols + col]; }
};

/// The table whose elements are `element(row, col)`.
template <class Element>
Table tabulate(Index rows, Index cols, Element element) {
  Table table{rows, cols};
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < cols; ++col) table(row, col) = element(row, col);
  }
  return table;
}

/// The same, in the shape of another table.
template <class Element>
Table tabulate(const Table& like, Element element) {
  return tabulate(like.rows, like.cols, element);
}

inline Table transposed(const Table& a) {
  return tabulate(a.cols, a.rows, [&](Index row, Index col) { return a(col, row); });
}

inline Table product(const Table& a, const Table& b) {
  Table c{a.rows, b.cols};
  for (Index row = 0; row < a.rows; ++row) {
    for (Index k = 0; k < a.cols; ++k) {
      for (Index col = 0; col < b.cols; ++col) c(row, col) += a(row, k) * b(k, col);
    }
  }
  return c;
}

/// a + b, where b may be one row that stands for every row, or empty.
inline Table plus(const Table& a, const Table& b) {
  if (b.empty()) return a;
  return tabulate(a, [&](Index row, Index col) { return a(row, col) + b(row % b.rows, col); });
}

/// Element by element, with the same freedom for b.
inline Table times(const Table& a, const Table& b) {
  if (b.empty()) return a;
  return tabulate(a, [&](Index row, Index col) { return a(row, col) * b(row % b.rows, col); });
}

inline Table column_sums(const Table& a) {
  Table sums{1, a.cols};
  for (Index row = 0; row < a.rows; ++row) {
    for (Index col = 0; col < a.cols; ++col) sums(0, col) += a(row, col);
  }
  return sums;
}

}  // namespace lamina::reference
