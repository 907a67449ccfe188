#pragma once

#include <map>

#include "plan/layered/draft.h"

namespace lamina::layered {

inline constexpr Index moments_per_column = 3;

inline ColumnMoments as_moments(const Buffer& buffer) {
  const View view = view_of(buffer);
  return {floats(buffer), view.stride, static_cast<int>(view.rows / moments_per_column)};
}

/// What a stage's forward pass keeps for its backward pass.
struct Saved {
  Buffer input;
  Buffer mean;
  Buffer inverse;
  Buffer slope_source;  ///< The activation's input, or its output where that is enough.
};

/// ReLU's output is positive just where it and any dropout let the gradient through, so its
/// backward pass needs neither the input nor the mask.
inline bool output_gives_slope(const Stage& stage) {
  return stage.activation.kind == ActivationKind::relu && !stage.skip;
}

/// From the batch to its outputs or its loss.
class ForwardPass : public Draft {
 public:
  using Draft::Draft;

 protected:
  Buffer gather() {
    Buffer features = activations(graph_.inputs());
    if (takes_targets()) {
      const bool labels = std::holds_alternative<CrossEntropy>(job_.loss);
      targets_ = labels ? dense(share_.rows, 1) : matrix(graph_.outputs(), Element::f32);
      if (request_.weighted) row_weights_ = dense(1, share_.rows);
    }
    emit("gather batch", Gather{at_.cursor, *features, at_.feature_scaling, view_of(targets_),
                                at_.target_scaling, floats(row_weights_)});
    return features;
  }

  Buffer forward() {
    Buffer value = gather();
    std::multimap<Index, Buffer> skips;  // One entry for each residual that is still to come.
    for (const Stage& stage : stages_) {
      if (stage.skip) skips.emplace(*stage.skip, nullptr);
    }
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      const Stage& stage = stages_[index];
      for (auto [next, end] = skips.equal_range(stage.input); next != end; ++next) {
        next->second = value;
      }
      const Buffer skip = stage.skip ? std::move(skips.extract(*stage.skip).mapped()) : nullptr;
      if (stage.has_core) value = forward_core(stage, value, saved_[index]);
      value = forward_tail(stage, std::move(value), skip, saved_[index]);
    }
    return value;
  }

  Buffer forward_core(const Stage& stage, const Buffer& x, Saved& saved) {
    const Index layer = stage.input;
    Buffer y = activations(graph_.width(layer + 1));
    const std::string label = core_label(stage, "forward");
    if (is_linear(stage)) {
      emit(label, Gemm{*x, false, operand(layer, Role::weight), true, *y, job_.precision});
      if (gradient(layer, Role::weight)) saved.input = x;
      return y;
    }

    const auto* by_row = std::get_if<LayerNorm>(&graph_.layer(layer));
    const Index count = by_row ? x->rows : x->cols;
    const Saved norm = {x, dense(1, count), dense(1, count), nullptr};
    const Standardization found = {floats(norm.mean), floats(norm.inverse)};
    const float* weight = parameter(layer, Role::weight);
    const float* shift = parameter(layer, Role::bias);
    if (by_row) {
      emit(label, NormalizeRows{*x, *y, weight, shift, by_row->eps, found});
    } else {
      const auto [eps, momentum] = std::get<BatchNorm>(graph_.layer(layer));
      const Buffer moments = has_fellows() ? gather_moments(stage, *x) : nullptr;
      emit(label, NormalizeColumns{
                      *x, *y, weight, shift, eps, found, training_mode(), momentum,
                      parameter(layer, Role::running_mean), parameter(layer, Role::running_var),
                      parameter(layer, Role::num_batches_tracked), as_moments(moments)});
    }
    if (may_need_gradient(layer + 1)) saved = norm;
    return y;
  }

  /// The moments of each rank's rows, for a BatchNorm over them all.
  Buffer gather_moments(const Stage& stage, const View& x) {
    const Index width = round_up(x.cols, vector_padding);
    const Buffer own = dense(moments_per_column, width);
    Buffer all = dense(moments_per_column * at_.fellows.count, width);
    emit(core_label(stage, "moments"),
         MeasureColumns{x, as_moments(own), 1 / static_cast<float>(share_.copies)});
    emit(core_label(stage, "gather moments"),
         Exchange{at_.fellows.link, Exchange::Kind::gather, floats(own), floats(all),
                  moments_per_column * width});
    return all;
  }

  Buffer forward_tail(const Stage& stage, Buffer x, const Buffer& skip, Saved& saved) {
    if (defers_bias(stage) || (!stage.has_tail() && !bias(stage))) return x;
    const bool saves = stage.activates() && may_need_gradient(stage.output);
    if (saves && !output_gives_slope(stage)) saved.slope_source = x;
    Buffer y = overwrite(x);
    if (saves && output_gives_slope(stage)) saved.slope_source = y;
    emit(tail_label(stage, "forward"),
         Pointwise{*x, *y, bias(stage), stage.activation, dropout(stage), view_of(skip),
                   bias(stage) ? operand(stage.input, Role::bias).data : nullptr});
    return y;
  }

  void result(const View& outputs) {
    const Buffer y = dense(outputs.rows, outputs.cols);
    const bool probabilities = request_.task == Task::probabilities;
    if (probabilities && std::holds_alternative<CrossEntropy>(job_.loss)) {
      emit("softmax", Softmax{outputs, *y, deferred_bias()});
    } else {
      emit("outputs", Emit{outputs, *y, deferred_bias(), at_.target_unscaling, probabilities});
    }
    program_.result = *y;
  }

  /// Returns 1 over the weight of the whole batch.
  Buffer sum_weights(const float* class_weights) {
    Buffer sum = dense(1, 1);
    emit("sum weights", SumWeights{*targets_, floats(row_weights_), class_weights, graph_.outputs(),
                                   floats(sum), !has_fellows()});
    if (!has_fellows()) return sum;
    emit("sum weights over ranks", at_.fellows.sum(floats(sum), floats(sum), 1));
    return inverse_of(sum, "invert weight");
  }

  /// Returns the gradient for the outputs, in training.
  Buffer loss(Buffer outputs) {  // NOLINT(performance-unnecessary-value-param): ends its life.
    ComputeLoss op = {loss_rule(job_.loss, graph_.outputs()),
                      *outputs,
                      *targets_,
                      at_.scoring_totals,
                      deferred_bias(),
                      floats(row_weights_),
                      at_.loss_columns};
    Buffer delta;
    Buffer inverse_weight;
    Buffer factor;
    if (differentiates()) {
      const bool labels = op.rule.kind == LossKind::cross_entropy;
      const float* class_weights = labels ? op.columns : nullptr;
      if (op.row_weights || class_weights) inverse_weight = sum_weights(class_weights);
      delta = overwrite(outputs);
      op.totals = training_totals_for(at_, share_);
      op.other_rows = share_.other_rows;
      op.gradient = *delta;
      op.bias_gradient = op.bias ? bias_gradient(stages_.back()) : nullptr;
      op.inverse_weight = floats(inverse_weight);
      op.loss_scale = scales_loss() ? &at_.clock->loss_scale : nullptr;
      if (request_.is_part()) {
        if (scales_loss()) factor = scaled(&at_.dials->loss_factor, 1, op.loss_scale);
        op.loss_scale = factor ? floats(factor) : &at_.dials->loss_factor;
      }
    }
    emit(fmt::format("{} loss", name(job_.loss)), op);
    return delta;
  }

  std::vector<Saved> saved_ = std::vector<Saved>(stages_.size());

 private:
  Buffer targets_;
  Buffer row_weights_;
};

}  // namespace lamina::layered
