#pragma once

#include <span>
#include <vector>

#include "plan/job.h"
#include "plan/ops.h"

namespace lamina {

/// What the planner must know of a device.
struct Target {
  Element element = Element::f32;  ///< Of activations and their gradients.
  Index row_alignment = 16;        ///< In bytes.
  /// In floats. cuBLAS is fastest on matrices aligned to 256 bytes, as the 16-bit copy must be too.
  Index tensor_alignment = 128;
  /// Rows a large power of two apart fall in the same few sets of a CPU's cache.
  bool staggers_rows = false;
  bool has_background = false;  ///< Whether Gemm::in_background gains anything.
  /// Of a CPU's vectors. Its update spends as long on padding as on weights, so their rows are
  /// padded only to whole vectors, and not at all if shorter than one.
  Index lanes = 0;

  [[nodiscard]] Index stride(Index cols, Element of) const;
  [[nodiscard]] Index weight_stride(Index cols) const;
};

/// Where each tensor lies in the flat buffer of parameters. Gradients, moments and the 16-bit copy
/// use the same offsets. Trained tensors come first, so one update covers them all; gaps hold 0.
class Layout {
 public:
  Layout(const Job& job, const Target& target);

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index trained_size() const { return trained_size_; }
  [[nodiscard]] bool is_trained(std::size_t tensor) const {
    return slots_[tensor].offset < trained_size_;
  }

  [[nodiscard]] Index offset(std::size_t tensor) const { return slots_[tensor].offset; }
  [[nodiscard]] Index stride(std::size_t tensor) const { return slots_[tensor].stride; }
  /// The tensor within a flat buffer of the given element type.
  [[nodiscard]] View view(std::size_t tensor, void* flat, Element element = Element::f32) const;

  /// Empty tensors are left 0.
  [[nodiscard]] std::vector<float> pack(const Weights& weights) const;
  /// Tensors that lie past the end of `flat` come back empty.
  [[nodiscard]] Weights unpack(std::span<const float> flat) const;

 private:
  struct Slot {
    Index offset, rows, cols, stride;
  };

  std::vector<Slot> slots_;
  Index size_ = 0;
  Index trained_size_ = 0;
};

}  // namespace lamina
