#pragma once

// Where C calls in: exceptions become statuses, and C's arguments are checked.

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "lamina/c_api.h"
#include "lamina/data.h"
#include "lamina/device.h"
#include "lamina/matrix.h"
#include "lamina/model.h"

struct lamina_model : lamina::Model {};  // NOLINT(readability-identifier-naming)

namespace lamina::c_api {

/// Records the exception that is being handled as this thread's last error.
lamina_status status_of_exception();

template <class Work>
lamina_status guarded(const Work& work) {
  try {
    work();
    return LAMINA_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <class T>
T& given(T* pointer, std::string_view what) {
  require(pointer != nullptr, "{} is null", what);
  return *pointer;
}

inline const char* text(const char* pointer, std::string_view what) {
  return &given(pointer, what);
}

/// Guards `make`, and hands the caller the unique_ptr that it returns, or else null.
template <class Handle, class Make>
lamina_status created(Handle** handle, const Make& make) {
  return guarded([&] {
    given(handle, "the place for the result") = nullptr;
    *handle = make().release();
  });
}

template <class T>
std::span<T> list(T* first, Index count, std::string_view what) {
  require(count >= 0, "there cannot be {} {}", count, what);
  require(first != nullptr || count == 0, "the pointer to the {} {} is null", count, what);
  return {first, static_cast<std::size_t>(count)};
}

/// The value of an enumeration whose members run from 0 to `last`.
template <class Enum>
Enum member(Enum value, Enum last, std::string_view what) {
  require(value >= 0 && value <= last, "{} is no {}", std::to_underlying(value), what);
  return value;
}

/// Throws unless the struct's own `size` is plausible, and all that it holds beyond `known` is 0.
void check_size(const void* options, std::size_t oldest, std::size_t known, std::string_view type);

/// Options as this version has them, from a caller whose header may be older or newer. `oldest` is
/// their size in the first release, so it stays as it is when they grow.
template <class Options>
Options current(const Options* options, std::size_t oldest, std::string_view type) {
  Options result = {};
  if (options == nullptr) return result;
  check_size(options, oldest, sizeof result, type);
  std::memcpy(&result, options, std::min(options->size, sizeof result));
  return result;
}

MatrixView view_of(const lamina_matrix* pointer, std::string_view what);
MatrixSpan span_of(const lamina_span* pointer, std::string_view what);
DataView view_of(const lamina_data* data, std::string_view what);

Device device_of(const char* name, void* stream, Index threads);

/// TrainerOptions or PredictorOptions, with the settings that their C structs share.
template <class Result, class Options>
Result placed(const Options& options) {
  Result result = {.device = device_of(options.device, options.stream, options.threads)};
  if (options.precision) result.precision = parse_precision(options.precision);
  if (options.path) result.path = parse_path(options.path);
  return result;
}

/// A table's encoding is done by the C API only for prediction.
void require_no_schema(const Model& model);

}  // namespace lamina::c_api
