#include "arrays.h"

#include <memory>
#include <utility>

#include "lamina/error.h"

namespace lamina::python {
namespace {

template <class Owner>
nb::object array_owning(std::unique_ptr<Owner> owner, float* values,
                        const std::vector<Index>& shape) {
  const nb::capsule keeper(owner.get(),
                           [](void* kept) noexcept { delete static_cast<Owner*>(kept); });
  std::ignore = owner.release();
  const std::vector<std::size_t> sizes(shape.begin(), shape.end());
  return nb::ndarray<nb::numpy, float>(values, sizes.size(), sizes.data(), keeper).cast();
}

template <class Array>
MatrixView view_of_any(const Array& array) {
  if (array.ndim() != 1 && array.ndim() != 2)
    throw Error(ErrorKind::invalid_argument, "the array must have one axis or two");
  const auto rows = static_cast<Index>(array.shape(0));
  const auto cols = array.ndim() == 2 ? static_cast<Index>(array.shape(1)) : 1;
  // An axis of one element may have any stride.
  const Index stride = rows > 1 && cols > 0 ? array.stride(0) : cols;
  if (rows > 0 && cols > 1 && array.stride(1) != 1)
    throw Error(ErrorKind::invalid_argument, "a row's values must be adjacent; make it contiguous");
  const bool is_host = array.device_type() == nb::device::cpu::value;
  return {array.data(), rows, cols, stride, is_host ? Memory::host : Memory::device};
}

}  // namespace

MatrixView view_of(const Rows& rows) { return view_of_any(rows); }

DataView view_of(const Data& data) {
  const auto& [features, targets, weights] = data;
  return {view_of(features), view_of(targets), weights ? view_of(*weights) : MatrixView()};
}

Destination::Destination(nb::handle given) {
  if (!given.is_none() && !nb::try_cast(given, rows_, /*convert=*/false))
    throw nb::type_error("the place for a result must be a writable array of float32");
}

MatrixSpan Destination::span() const {
  if (!rows_.is_valid()) return {};
  const MatrixView view = view_of_any(rows_);
  return {rows_.data(), view.rows, view.cols, view.stride, view.memory};
}

nb::object to_numpy(Matrix matrix) {
  auto owner = std::make_unique<Matrix>(std::move(matrix));
  Matrix& kept = *owner;
  return array_owning(std::move(owner), kept.data(), {kept.rows(), kept.cols()});
}

nb::dict to_numpy(std::vector<Tensor> tensors) {
  nb::dict arrays;
  for (Tensor& tensor : tensors) {
    auto owner = std::make_unique<std::vector<float>>(std::move(tensor.values));
    float* values = owner->data();
    arrays[tensor.name.c_str()] = array_owning(std::move(owner), values, tensor.shape);
  }
  return arrays;
}

}  // namespace lamina::python
