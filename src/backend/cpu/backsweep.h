#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/team.h"
#include "plan/ops.h"

namespace lamina::cpu {

/// A linear layer's two gradients and the update of its weights, in one pass over them. With a
/// small batch those ops wait on memory, and this way the weights' gradient need never reach it.
class Backsweep {
 public:
  /// Nothing, unless the ops start with a weight gradient that only their last, an update, reads.
  static std::optional<Backsweep> at_start_of(std::span<const Op> ops, int threads);

  /// How many ops this stands for, the update aside.
  [[nodiscard]] std::size_t size() const { return dx_ ? 2 : 1; }
  /// The parameters that it updates.
  [[nodiscard]] Range parameters() const { return {offset_, offset_ + dw_.rows * dw_.stride}; }
  [[nodiscard]] Index scratch_floats() const { return strip_start() + strip_rows_ * dw_.stride; }
  void run(const Worker& worker, bool keeps_gradient) const;

 private:
  Backsweep(const Gemm& weight_gradient, const Update& update);

  void copy_inputs(float* scratch) const;
  void add_to_input_gradient(Range units, bool is_first, float* scratch) const;
  void update(Range units, bool keeps_gradient, float* scratch) const;
  void sum_input_gradients(const Worker& worker) const;

  // A worker's scratch holds a copy of the inputs, its part of their gradient, and the gradient of
  // one strip of weights. Each has the weights' stride.
  [[nodiscard]] Index input_gradient_start() const { return x_.rows * dw_.stride; }
  [[nodiscard]] Index strip_start() const { return 2 * input_gradient_start(); }

  View dy_;
  View x_;
  View dw_;
  View dx_;  // Absent for the first layer.
  Update update_;
  Index offset_;  // Of the weights among the parameters.
  Index strip_rows_;
};

/// An update of the parameters that no backsweep has dealt with. It then moves the clock on.
class RestOfUpdate {
 public:
  RestOfUpdate(const Update& update, std::vector<Range> swept);

  void run(const Worker& worker) const;

 private:
  Update update_;
  std::vector<Range> rest_;
};

}  // namespace lamina::cpu
