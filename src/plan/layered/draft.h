#pragma once

#include <fmt/format.h>

#include <utility>

#include "plan/arena.h"
#include "plan/stages.h"
#include "plan/step_end.h"

namespace lamina::layered {

inline View view_of(const Buffer& buffer) { return buffer ? *buffer : View{}; }

inline float* floats(const Buffer& buffer) { return static_cast<float*>(view_of(buffer).data); }

/// A program as it is being written, and what both passes need to write it.
class Draft {
 public:
  Draft(const Job& job, const Target& target, const Layout& layout, const Addresses& addresses,
        const Request& request, void* arena)
      : job_(job),
        graph_(job.graph),
        target_(target),
        layout_(layout),
        at_(addresses),
        request_(request),
        share_(share_of(request, addresses)),
        arena_(arena),
        stages_(fuse(graph_, training_mode())) {
    for (const TensorSpec& tensor : graph_.tensors()) {
      if (!differentiates() || !job.trains(tensor)) continue;
      first_trained_ = std::min(first_trained_, tensor.layer);
    }
  }

 protected:
  // Facts about the job.

  [[nodiscard]] bool differentiates() const {
    return request_.task == Task::train || request_.is_part();
  }

  [[nodiscard]] bool training_mode() const { return differentiates() && job_.optimizer; }

  [[nodiscard]] bool has_fellows() const {
    return request_.task == Task::train && at_.fellows.link != nullptr;
  }

  [[nodiscard]] bool takes_targets() const {
    return request_.task == Task::train || request_.task == Task::score ||
           request_.task == Task::accumulate;
  }

  [[nodiscard]] bool scales_loss() const {
    return training_mode() && job_.precision == Precision::fp16;
  }

  [[nodiscard]] bool needs_gradient(Index value) const {
    return request_.input_gradient || value > first_trained_;
  }

  /// A forward pass by itself cannot know how far back the gradient will be wanted.
  [[nodiscard]] bool may_need_gradient(Index value) const {
    return request_.task == Task::forward || request_.task == Task::backward ||
           needs_gradient(value);
  }

  [[nodiscard]] bool is_linear(const Stage& stage) const {
    return stage.has_core && std::holds_alternative<Linear>(graph_.layer(stage.input));
  }

  /// The last bias is added by the op that takes the outputs, which also finds its gradient.
  [[nodiscard]] bool defers_bias(const Stage& stage) const {
    return &stage == &stages_.back() && !stage.has_tail();
  }

  [[nodiscard]] float* parameter(Index layer, Role role) const {
    const auto tensor = graph_.find(layer, role);
    return tensor ? static_cast<float*>(layout_.view(*tensor, at_.parameters).data) : nullptr;
  }

  /// Absent for a tensor that is frozen or does not exist.
  [[nodiscard]] View gradient(Index layer, Role role) const {
    const auto tensor = graph_.find(layer, role);
    if (!differentiates() || !tensor || !layout_.is_trained(*tensor)) return {};
    return layout_.view(*tensor, request_.adds ? at_.addend : at_.gradients);
  }

  /// A parameter in the element type of the activations.
  [[nodiscard]] View operand(Index layer, Role role) const {
    void* flat = target_.element == Element::f32 ? at_.parameters : at_.rounded;
    return layout_.view(*graph_.find(layer, role), flat, target_.element);
  }

  [[nodiscard]] const float* bias(const Stage& stage) const {
    return is_linear(stage) ? parameter(stage.input, Role::bias) : nullptr;
  }

  [[nodiscard]] float* bias_gradient(const Stage& stage) const {
    return is_linear(stage) ? static_cast<float*>(gradient(stage.input, Role::bias).data) : nullptr;
  }

  [[nodiscard]] const float* deferred_bias() const {
    return defers_bias(stages_.back()) ? bias(stages_.back()) : nullptr;
  }

  [[nodiscard]] DropoutRule dropout(const Stage& stage) const {
    if (!stage.dropout) return {};
    const float rate = std::get<Dropout>(graph_.layer(*stage.dropout)).rate;
    const Index* step = request_.is_part() ? &at_.dials->draw : &at_.clock->step;
    DropoutRule rule = dropout_rule(rate, *stage.dropout, job_.seed, step);
    rule.first_row = static_cast<std::uint32_t>(share_.first_row);
    return rule;
  }

  // Buffers and ops.

  Buffer matrix(Index cols, Element element) {
    return arena_.allocate(share_.rows, cols, target_.stride(cols, element), element);
  }

  Buffer activations(Index cols) { return matrix(cols, target_.element); }

  Buffer dense(Index rows, Index cols) { return arena_.allocate(rows, cols, cols, Element::f32); }

  /// The same buffer where nothing else will read it, so that an op can work in place.
  Buffer overwrite(const Buffer& buffer) {
    return buffer.use_count() == 1 ? buffer : activations(buffer->cols);
  }

  void emit(std::string label, const Op& op) { program_.add(std::move(label), op); }

  /// A row of `count` values times a number that only the device knows.
  Buffer scaled(const float* values, Index count, const float* factor) {
    Buffer product = dense(1, count);
    emit("scale factors", Gemm{row_at(factor), false, row_at(values, count), false, *product});
    return product;
  }

  /// What a part's gradients are multiplied by on their way back, in fp16.
  Buffer magnification() {
    Buffer factor = dense(1, 1);
    emit("loss scale", Pointwise{.x = row_at(&at_.clock->loss_scale),
                                 .y = *factor,
                                 .dropout = {.scale = mean_to_sum(job_, request_.rows)}});
    return factor;
  }

  [[nodiscard]] std::string core_label(const Stage& stage, std::string_view pass) const {
    const Index layer = stage.input;
    if (!is_linear(stage)) {
      const bool by_row = std::holds_alternative<LayerNorm>(graph_.layer(layer));
      return fmt::format("{} {} {}", layer, by_row ? "layernorm" : "batchnorm", pass);
    }
    return fmt::format("{} linear {}>{} {}", layer, graph_.width(layer), graph_.width(layer + 1),
                       pass);
  }

  [[nodiscard]] std::string tail_label(const Stage& stage, std::string_view pass) const {
    std::string parts = bias(stage) ? "+bias" : "";
    if (stage.activates()) parts += fmt::format("+{}", to_string({stage.activation}));
    if (stage.dropout) parts += "+dropout";
    if (stage.skip) parts += "+residual";
    return fmt::format("{} {} {}", stage.input, parts.substr(1), pass);
  }

  /// 1 over a number, or 0 for 0.
  Buffer inverse_of(const Buffer& number, std::string label) {
    Buffer inverse = dense(1, 1);
    emit(std::move(label), SumWeights{*number, floats(number), nullptr, 0, floats(inverse)});
    return inverse;
  }

  const Job& job_;
  const Graph& graph_;
  const Target& target_;
  const Layout& layout_;
  const Addresses& at_;
  Request request_;
  Share share_;
  Index first_trained_ = max_layers;

  Arena arena_;  // Before every Buffer, which must not outlive it.
  std::vector<Stage> stages_;
  Program program_;
};

}  // namespace lamina::layered
