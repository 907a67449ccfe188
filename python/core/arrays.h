#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <optional>
#include <tuple>
#include <vector>

#include "lamina/data.h"
#include "lamina/matrix.h"
#include "lamina/model.h"

namespace lamina::python {

namespace nb = nanobind;

// The package's Python half has made these float32, with one axis or two. Holding one keeps its
// memory alive.
using Rows = nb::ndarray<const float>;
/// Features, targets and weights.
using Data = std::tuple<Rows, Rows, std::optional<Rows>>;

MatrixView view_of(const Rows& rows);
DataView view_of(const Data& data);

/// The caller's memory for a result.
class Destination {
 public:
  /// None is empty. Nothing is converted, since the result would then be lost.
  explicit Destination(nb::handle given);

  [[nodiscard]] MatrixSpan span() const;

 private:
  nb::ndarray<float> rows_;
};

/// The array takes the values over.
nb::object to_numpy(Matrix matrix);
/// Arrays by name.
nb::dict to_numpy(std::vector<Tensor> tensors);

}  // namespace lamina::python
