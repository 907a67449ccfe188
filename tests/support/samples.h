#pragma once

// Small models and data sets, and matchers for what comes of them.

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <vector>

#include "lamina/lamina.h"

namespace lamina::testing {

using Floats = std::vector<float>;

inline Floats values_of(const Matrix& matrix) {
  return {matrix.values().begin(), matrix.values().end()};
}

inline Floats values_of(const std::vector<Tensor>& tensors) {
  Floats values;
  for (const Tensor& tensor : tensors)
    values.insert(values.end(), tensor.values.begin(), tensor.values.end());
  return values;
}

inline Floats values_of(const Model& model) { return values_of(model.tensors()); }

inline auto Near(const Floats& want, float tolerance) {
  return ::testing::Pointwise(::testing::NanSensitiveFloatNear(tolerance), want);
}

inline Matrix filled(Index rows, Index cols, float value) {
  Matrix matrix(rows, cols);
  std::ranges::fill(matrix.values(), value);
  return matrix;
}

inline Matrix row_of(const Floats& values) {
  return Matrix(MatrixView{values.data(), 1, std::ssize(values)});
}

inline Matrix column_of(const Floats& values) {
  return Matrix(MatrixView{values.data(), std::ssize(values), 1});
}

/// Uniform in [-1, 1).
inline Matrix noise(Index rows, Index cols, unsigned seed = 1) {
  std::mt19937 words(seed);
  Matrix matrix(rows, cols);
  for (float& value : matrix.values()) value = static_cast<float>(words() >> 8U) * 0x1p-23f - 1;
  return matrix;
}

/// The label is which of the first `classes` features is the largest.
inline Dataset largest_feature(Index rows, Index cols, Index classes, unsigned seed = 1) {
  Dataset data = {noise(rows, cols, seed), Matrix(rows, 1)};
  for (Index row = 0; row < rows; ++row) {
    const float* first = &data.features(row, 0);
    data.targets(row, 0) = static_cast<float>(std::max_element(first, first + classes) - first);
  }
  return data;
}

/// y = w x, for one input and one output.
inline Model one_weight(float w) {
  Model model = sequential(1, {Linear{1, false}});
  model.set_tensor("0.weight", Floats{w});
  return model;
}

/// Given one input of 0, it applies `then` to `values`. They are its bias, so the bias's gradient
/// is the gradient for them.
inline Model constant(const Floats& values, const std::vector<Layer>& then = {}) {
  std::vector<Layer> layers = {Linear{std::ssize(values)}};
  layers.insert(layers.end(), then.begin(), then.end());
  Model model = sequential(1, layers);
  model.set_tensor("0.bias", values);
  return model;
}

}  // namespace lamina::testing
