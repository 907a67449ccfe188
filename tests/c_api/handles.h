#pragma once

// The C API's objects with owners, and matchers for its statuses.

#include <gmock/gmock.h>

#include <memory>
#include <string>

#include "lamina/c_api.h"
#include "support/samples.h"

namespace lamina::testing {

struct Free {
  void operator()(lamina_model* model) const { lamina_model_free(model); }
  void operator()(lamina_trainer* trainer) const { lamina_trainer_free(trainer); }
  void operator()(lamina_predictor* predictor) const { lamina_predictor_free(predictor); }
  void operator()(lamina_array* array) const { lamina_array_free(array); }
  void operator()(lamina_tensors* tensors) const { lamina_tensors_free(tensors); }
  void operator()(lamina_history* history) const { lamina_history_free(history); }
};

template <class T>
using Owned = std::unique_ptr<T, Free>;

inline void ok(lamina_status status) {
  if (status != LAMINA_OK) throw std::runtime_error(lamina_last_error());
}

/// What `create` gives through its last argument.
template <class T, class Create, class... Arguments>
Owned<T> make(Create create, Arguments... arguments) {
  Owned<T> result;
  ok(create(arguments..., std::out_ptr(result)));
  return result;
}

MATCHER_P2(FailsWith, status, words, "") {
  *result_listener << lamina_last_error();
  return arg == status && std::string_view(lamina_last_error()).contains(words);
}

inline auto IsBadArgument(const char* words) { return FailsWith(LAMINA_ERROR_ARGUMENT, words); }

/// All zero, but for its size.
template <class Options>
Options blank() {
  Options options = {};
  options.size = sizeof options;
  return options;
}

inline lamina_matrix c_view(MatrixView view) {
  return {view.data, view.rows, view.cols, view.stride, view.memory == Memory::device};
}

inline lamina_span c_span(Matrix& matrix) {
  return {matrix.data(), matrix.rows(), matrix.cols(), 0, false};
}

inline lamina_data c_view(const Dataset& data) {
  return {c_view(data.features), c_view(data.targets), c_view(data.weights)};
}

inline Owned<lamina_model> c_model(Index inputs, const char* layers) {
  return make<lamina_model>(lamina_model_create, inputs, layers, nullptr);
}

inline Owned<lamina_trainer> c_trainer(const Owned<lamina_model>& model, const char* loss,
                                       const lamina_optimizer& optimizer = lamina_sgd(0.1),
                                       const lamina_trainer_options* options = nullptr) {
  return make<lamina_trainer>(lamina_trainer_create, model.get(), loss, &optimizer, options);
}

inline Owned<lamina_predictor> c_predictor(const Owned<lamina_model>& model) {
  return make<lamina_predictor>(lamina_predictor_create, model.get(), nullptr);
}

inline Floats values_of(const lamina_tensors& tensors) {
  Floats values;
  for (const lamina_tensor& tensor : std::span(tensors.items, tensors.count))
    values.append_range(std::span(tensor.values, tensor.count));
  return values;
}

inline Floats values_of(const Owned<lamina_model>& model) {
  return values_of(*make<lamina_tensors>(lamina_model_tensors, model.get()));
}

inline Floats values_of(const Owned<lamina_array>& array) {
  return {array->matrix.data, array->matrix.data + array->matrix.rows * array->matrix.cols};
}

}  // namespace lamina::testing
