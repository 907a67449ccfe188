#include "c_api/boundary.h"

#include <cxxabi.h>

#include <array>
#include <new>
#include <utility>

#include "lamina/version.h"

namespace lamina::c_api {
namespace {

// Of a fixed size, so that a lack of memory can be reported, and with no destructor to outlive.
thread_local std::array<char, 2048> last_error = {};

lamina_status record(lamina_status status, std::string_view message) {
  const auto continues_a_character = [&](std::size_t i) { return (message[i] & 0xC0) == 0x80; };
  std::size_t length = std::min(message.size(), last_error.size() - 1);
  while (length > 0 && length < message.size() && continues_a_character(length)) --length;
  last_error[message.copy(last_error.data(), length)] = '\0';
  return status;
}

lamina_status status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument: return LAMINA_ERROR_ARGUMENT;
    case ErrorKind::file: return LAMINA_ERROR_FILE;
    case ErrorKind::device: return LAMINA_ERROR_DEVICE;
    case ErrorKind::out_of_memory: return LAMINA_ERROR_MEMORY;
    case ErrorKind::diverged: return LAMINA_ERROR_DIVERGED;
  }
  return LAMINA_ERROR_OTHER;
}

}  // namespace

lamina_status status_of_exception() {
  try {
    throw;
  } catch (const Error& error) {
    return record(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return record(LAMINA_ERROR_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return record(LAMINA_ERROR_OTHER, error.what());
  } catch (const abi::__forced_unwind&) {
    throw;  // pthread_exit or pthread_cancel, which abort the process if they are stopped.
  } catch (...) {
    return record(LAMINA_ERROR_OTHER, "a callback threw an exception");
  }
}

void check_size(const void* options, std::size_t oldest, std::size_t known, std::string_view type) {
  constexpr std::size_t largest = 4096;
  const std::size_t size = *static_cast<const std::size_t*>(options);
  require(size >= oldest && size <= largest, "a {} has size {}; set that to its sizeof", type,
          size);
  const auto unknown =
      std::span(static_cast<const char*>(options), size).subspan(std::min(size, known));
  require(std::ranges::all_of(unknown, [](char byte) { return byte == 0; }),
          "a {} uses settings that are newer than lamina {}", type, version());
}

MatrixView view_of(const lamina_matrix* pointer, std::string_view what) {
  require(pointer != nullptr, "the matrix of {} is null", what);
  const lamina_matrix& matrix = *pointer;
  const MatrixView view = {matrix.data, matrix.rows, matrix.cols,
                           matrix.stride == 0 ? matrix.cols : matrix.stride,
                           matrix.on_device ? Memory::device : Memory::host};
  require(view.rows >= 0 && view.cols >= 0 && view.stride >= view.cols,
          "the {} cannot be {} x {} with a stride of {}", what, view.rows, view.cols, view.stride);
  require(view.data != nullptr || view.empty(), "the {} point to nothing", what);
  require(view.data == nullptr || view.rows > 0 || view.cols > 0,
          "the {} have data, but no rows or columns; set those too", what);
  return view;
}

MatrixSpan span_of(const lamina_span* pointer, std::string_view what) {
  require(pointer != nullptr, "the place for the {} is null", what);
  const auto [data, rows, cols, stride, on_device] = *pointer;
  const lamina_matrix matrix = {data, rows, cols, stride, on_device};
  const MatrixView view = view_of(&matrix, what);
  return {data, rows, cols, view.stride, view.memory};
}

DataView view_of(const lamina_data* data, std::string_view what) {
  const auto& [features, targets, weights] = given(data, what);
  return {view_of(&features, "features"), view_of(&targets, "targets"),
          view_of(&weights, "weights")};
}

Device device_of(const char* name, void* stream, Index threads) {
  Device device = name ? parse_device(name) : Device::automatic();
  require(stream == nullptr || device.kind == Device::Kind::cuda,
          "a stream needs its device to be named, as in 'cuda' or 'cuda:1'");
  require(std::in_range<int>(threads), "there cannot be {} threads", threads);
  device.stream = stream;
  device.threads = static_cast<int>(threads);
  return device;
}

void require_no_schema(const Model& model) {
  require(model.schema() == nullptr,
          "this model learnt from a table, so C can only predict with it; train it further from "
          "C++ or the command line");
}

}  // namespace lamina::c_api

const char* lamina_last_error() { return lamina::c_api::last_error.data(); }

const char* lamina_version() {
  return lamina::version().data();
}  // NOLINT(*-stringview-data-usage)

lamina_status lamina_count_gpus(int* count) {
  using namespace lamina;
  return c_api::guarded([&] {
    int& result = c_api::given(count, "the place for the count");
    result = static_cast<int>(std::ranges::count(
        devices(), Device::Kind::cuda, [](const DeviceInfo& info) { return info.device.kind; }));
  });
}
