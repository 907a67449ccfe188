#pragma once

#include "plan/layered/forward_pass.h"

namespace lamina::layered {

/// From the outputs' gradient to those of the parameters and the inputs.
class BackwardPass : public ForwardPass {
 public:
  using ForwardPass::ForwardPass;

 protected:
  /// The caller's gradient, for outputs in the targets' own units.
  Buffer output_gradient() {
    const float* factors = at_.target_unscaling.factor;
    Buffer magnified;
    if (scales_loss()) {
      const Buffer factor = magnification();
      magnified = scaled(factors ? factors : at_.ones, graph_.outputs(), floats(factor));
      factors = floats(magnified);
    }
    Buffer delta = activations(graph_.outputs());
    emit("gather gradient",
         Gather{at_.cursor, *delta, factors ? Affine{at_.zeros, factors} : Affine{}});
    return delta;
  }

  /// For features in their own units.
  void input_gradient() {
    const float* factors = at_.feature_scaling.factor;
    Buffer reduced;
    if (scales_loss()) {
      const Buffer inverse = inverse_of(magnification(), "invert loss scale");
      reduced = scaled(factors ? factors : at_.ones, graph_.inputs(), floats(inverse));
      factors = floats(reduced);
    }
    const Buffer dx = dense(request_.rows, graph_.inputs());
    emit("input gradient", Emit{*gradients_.at(0), *dx, nullptr, {nullptr, factors}});
    program_.result = *dx;
  }

  /// Finds where Task::forward has left things. They stay there, so that one forward pass may have
  /// several backward ones, and so that a backend may try out products while it compiles one.
  void take_up_forward() {
    forward();
    program_ = {};
    tape_ = saved_;
  }

  void through_loss() {
    Buffer delta = loss(forward());  // On a line of its own, where the outputs' life ends.
    backward(std::move(delta));
  }

  void backward(Buffer output_delta) {
    gradients_[graph_.size()] = std::move(output_delta);
    for (std::size_t index = stages_.size(); index-- > 0;) {
      const Stage& stage = stages_[index];
      if (!needs_gradient(stage.output)) break;
      Saved saved = std::move(saved_[index]);
      Buffer delta = std::move(gradients_.extract(stage.output).mapped());
      if (stage.skip) accumulate(*stage.skip, delta);
      delta = backward_tail(stage, std::move(delta), std::move(saved.slope_source));
      if (is_linear(stage)) {
        delta = backward_linear(stage, delta, saved.input);
      } else if (stage.has_core) {
        delta = backward_norm(stage, delta, saved);
      }
      accumulate(stage.input, std::move(delta));
    }
    if (request_.input_gradient) input_gradient();
  }

  /// Adds to a value's gradient. It may overwrite `delta` if the caller has given that up.
  void accumulate(Index value, Buffer delta) {
    if (!needs_gradient(value)) return;
    Buffer& sum = gradients_[value];
    if (!sum) {
      sum = std::move(delta);
      return;
    }
    Buffer total = sum.use_count() == 1 ? sum : overwrite(delta);
    emit(fmt::format("{} residual backward", value),
         Pointwise{.x = *sum, .y = *total, .skip = *delta});
    sum = std::move(total);
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): ends the source's life.
  Buffer backward_tail(const Stage& stage, Buffer dy, Buffer source) {
    const bool changes = stage.activates() || stage.dropout;
    const bool loss_did_it = defers_bias(stage) && takes_targets();
    if (loss_did_it || (!changes && !bias_gradient(stage))) return dy;
    PointwiseGradient op = {*dy,
                            {},
                            view_of(source),
                            bias(stage),
                            stage.activation,
                            dropout(stage),
                            bias_gradient(stage)};
    if (output_gives_slope(stage)) {
      op.bias = nullptr;
      op.dropout.step = nullptr;
    }
    Buffer dx = changes ? overwrite(dy) : dy;
    if (changes) op.dx = *dx;
    emit(tail_label(stage, "backward"), op);
    return dx;
  }

  Buffer backward_linear(const Stage& stage, const Buffer& dy, const Buffer& x) {
    const Index layer = stage.input;
    if (const View dw = gradient(layer, Role::weight)) {
      const bool in_background = target_.has_background && needs_gradient(layer);
      emit(core_label(stage, "weight gradient"),
           Gemm{*dy, true, *x, false, dw, job_.precision, in_background});
      if (in_background) in_use_until_update_.insert(in_use_until_update_.end(), {dy, x});
    }
    if (!needs_gradient(layer)) return nullptr;
    Buffer dx = activations(graph_.width(layer));
    emit(core_label(stage, "input gradient"),
         Gemm{*dy, false, operand(layer, Role::weight), false, *dx, job_.precision});
    return dx;
  }

  Buffer backward_norm(const Stage& stage, const Buffer& dy, const Saved& saved) {
    const Index layer = stage.input;
    const Axis axis =
        std::holds_alternative<LayerNorm>(graph_.layer(layer)) ? Axis::row : Axis::column;
    if (axis == Axis::column && !training_mode()) return backward_fixed_norm(stage, dy, saved);
    Buffer dx = needs_gradient(layer) ? overwrite(dy) : nullptr;
    // A frozen BatchNorm's input gradient still needs the two sums.
    const Index gap = parameter(layer, Role::bias) - parameter(layer, Role::weight);
    const Buffer spare = dense(2, gap);
    const View trained = gradient(layer, Role::weight);
    float* const sums = trained ? static_cast<float*>(trained.data) : floats(spare);
    NormGradient op = {axis,
                       *dy,
                       {},
                       *saved.input,
                       parameter(layer, Role::weight),
                       {floats(saved.mean), floats(saved.inverse)},
                       sums,
                       sums + gap};
    if (axis == Axis::column && dx && has_fellows()) {
      emit(core_label(stage, "sums"), op);
      emit(core_label(stage, "sums over ranks"),
           at_.fellows.sum(sums, floats(spare), gap + round_up(dy->cols, vector_padding)));
      op.weight_gradient = floats(spare);
      op.bias_gradient = floats(spare) + gap;
      op.summed_rows = share_.all_rows();
    }
    op.dx = view_of(dx);
    emit(core_label(stage, "backward"), op);
    return dx;
  }

  /// With its running statistics a BatchNorm only scales and shifts, so its backward pass is its
  /// forward pass with no shift.
  Buffer backward_fixed_norm(const Stage& stage, const Buffer& dy, const Saved& saved) {
    const Index layer = stage.input;
    Buffer dx = activations(dy->cols);
    emit(core_label(stage, "backward"),
         NormalizeColumns{.x = *dy,
                          .y = *dx,
                          .weight = parameter(layer, Role::weight),
                          .bias = at_.zeros,
                          .eps = std::get<BatchNorm>(graph_.layer(layer)).eps,
                          .found = {floats(saved.mean), floats(saved.inverse)},
                          .running_mean = at_.zeros,
                          .running_var = parameter(layer, Role::running_var)});
    return dx;
  }

 private:
  std::vector<Saved> tape_;
  std::map<Index, Buffer> gradients_;  // By value.
  std::vector<Buffer> in_use_until_update_;
};

}  // namespace lamina::layered
