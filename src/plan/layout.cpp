#include "plan/layout.h"

#include <algorithm>

namespace lamina {

Index Target::stride(Index cols, Element of) const {
  const Index bytes = round_up(cols * size_of(of), row_alignment);
  return (staggers_rows && bytes % 1024 == 0 ? bytes + row_alignment : bytes) / size_of(of);
}

Index Target::weight_stride(Index cols) const {
  const Index padded = stride(cols, element);
  if (lanes == 0 || padded > round_up(cols, vector_padding)) return padded;
  return cols < lanes ? cols : round_up(cols, lanes);
}

Layout::Layout(const Job& job, const Target& target) : slots_(job.graph.tensors().size()) {
  const auto place = [&](bool trained) {
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      const TensorSpec& tensor = job.graph.tensors()[index];
      if (job.trains(tensor) != trained) continue;
      const Index stride = target.weight_stride(tensor.cols());
      slots_[index] = {size_, tensor.rows(), tensor.cols(), stride};
      size_ += round_up(tensor.rows() * stride, target.tensor_alignment);
    }
  };
  place(true);
  trained_size_ = size_;
  place(false);
}

View Layout::view(std::size_t tensor, void* flat, Element element) const {
  const auto [offset, rows, cols, stride] = slots_[tensor];
  return {static_cast<std::byte*>(flat) + offset * size_of(element),
          rows,
          cols,
          stride,
          stride,
          element};
}

std::vector<float> Layout::pack(const Weights& weights) const {
  std::vector<float> flat(size_);
  for (std::size_t tensor = 0; tensor < slots_.size(); ++tensor) {
    const auto [offset, rows, cols, stride] = slots_[tensor];
    for (Index row = 0; row < rows && !weights[tensor].empty(); ++row) {
      std::copy_n(&weights[tensor][row * cols], cols, &flat[offset + row * stride]);
    }
  }
  return flat;
}

Weights Layout::unpack(std::span<const float> flat) const {
  Weights weights;
  for (const auto& [offset, rows, cols, stride] : slots_) {
    std::vector<float>& values = weights.emplace_back();
    if (offset >= std::ssize(flat)) continue;
    values.reserve(rows * cols);
    for (Index row = 0; row < rows; ++row) {
      const auto source = flat.subspan(offset + row * stride, cols);
      values.insert(values.end(), source.begin(), source.end());
    }
  }
  return weights;
}

}  // namespace lamina
