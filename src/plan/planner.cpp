#include "plan/planner.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "plan/arena.h"
#include "plan/stages.h"

namespace lamina {
namespace {

View view_of(const Buffer& buffer) { return buffer ? *buffer : View{}; }

float* floats(const Buffer& buffer) { return static_cast<float*>(view_of(buffer).data); }

constexpr Index moments_per_column = 3;

ColumnMoments as_moments(const Buffer& buffer) {
  const View view = view_of(buffer);
  return {floats(buffer), view.stride, static_cast<int>(view.rows / moments_per_column)};
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): a View does not say if it is only read.
View row_at(const float* values, Index count = 1) { return {const_cast<float*>(values), 1, count}; }

/// In fp16 a backward pass starts from the gradient of a sum instead of a mean; see Clock.
float mean_to_sum(const Job& job, Index rows) {
  return job.precision == Precision::fp16 ? static_cast<float>(rows * job.target_columns()) : 1;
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
bool output_gives_slope(const Stage& stage) {
  return stage.activation.kind == ActivationKind::relu && !stage.skip;
}

class Planner {
 public:
  Planner(const Job& job, const Target& target, const Layout& layout, const Addresses& addresses,
          const Request& request, void* arena)
      : job_(job),
        graph_(job.graph),
        target_(target),
        layout_(layout),
        at_(addresses),
        request_(request),
        share_(share_of(request, addresses)),
        arena_(arena),
        stages_(fuse(graph_, training_mode())),
        saved_(stages_.size()) {
    for (const TensorSpec& tensor : graph_.tensors()) {
      if (!differentiates() || !job.trains(tensor)) continue;
      first_trained_ = std::min(first_trained_, tensor.layer);
    }
  }

  Program run() {
    switch (request_.task) {
      case Task::train:
        through_loss();
        update();
        break;
      case Task::score: loss(forward()); break;
      case Task::outputs:
      case Task::probabilities:
      case Task::forward: result(*forward()); break;
      case Task::backward:
        take_up_forward();
        backward(output_gradient());
        break;
      case Task::accumulate: through_loss(); break;
      case Task::update: update(); break;
    }
    program_.arena_bytes = arena_.peak_bytes();
    return std::move(program_);
  }

 private:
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

  // The forward pass.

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

  /// 1 over a number, or 0 for 0.
  Buffer inverse_of(const Buffer& number, std::string label) {
    Buffer inverse = dense(1, 1);
    emit(std::move(label), SumWeights{*number, floats(number), nullptr, 0, floats(inverse)});
    return inverse;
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

  // The backward pass.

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

  void update() { end_step(program_, job_, target_, layout_, at_, request_); }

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
  std::vector<Saved> saved_;
  std::vector<Saved> tape_;
  Buffer targets_;
  Buffer row_weights_;
  std::map<Index, Buffer> gradients_;  // By value.
  std::vector<Buffer> in_use_until_update_;
  Program program_;
};

}  // namespace

Share share_of(const Request& request, const Addresses& addresses) {
  return (request.task == Task::train ? addresses.fellows : Fellows{}).share_of(request.rows);
}

Program plan(const Job& job, const Target& target, const Layout& layout, const Addresses& addresses,
             const Request& request, void* arena) {
  return Planner(job, target, layout, addresses, request, arena).run();
}

float loss_factor_for(const Job& job, Index rows, double share) {
  return static_cast<float>(share) * mean_to_sum(job, rows) /
         static_cast<float>(rows * job.target_columns());
}

std::vector<Op> collection_for(const Job& job, const Target& target, const Layout& layout,
                               const Addresses& addresses, const Request& request) {
  const bool scales_loss = job.precision == Precision::fp16;
  if (!job.optimizer || !(request.adds || scales_loss)) return {};
  const Index cols = target.tensor_alignment;  // As a matrix, since threads share out rows.
  const auto flat = [&](float* values) { return View{values, layout.trained_size() / cols, cols}; };
  const View sum = flat(addresses.gradients);
  std::vector<Op> ops = {Pointwise{.x = request.adds ? flat(addresses.addend) : sum,
                                   .y = sum,
                                   .dropout = {.scale = 1 / mean_to_sum(job, request.rows)},
                                   .skip = request.adds ? sum : View{}}};
  if (scales_loss && !request.adds) {
    const Clock* clock = addresses.clock;
    ops.emplace_back(Emit{row_at(&clock->loss_scale), row_at(&clock->gradient_scale)});
  }
  return ops;
}

Totals* training_totals_for(const Addresses& addresses, const Share& share) {
  const bool is_copy = share.copies > 1 && addresses.fellows.rank > 0;
  return is_copy ? addresses.fellows.unread_totals : addresses.training_totals;
}

void end_step(Program& program, const Job& job, const Target& target, const Layout& layout,
              const Addresses& addresses, const Request& request) {
  const Addresses& at = addresses;
  if (at.fellows.link != nullptr)
    program.add("sum gradients over ranks",
                at.fellows.sum(at.gradients, at.gradients, layout.trained_size()));
  InspectGradients inspection = inspection_for(job, layout, at, share_of(request, at).all_rows());
  if (request.is_part()) inspection.loss_terms = 1;  // See collection_for.
  if (inspection.clock != nullptr) program.add("gradient norm", inspection);
  program.add("update", update_for(job, target, layout, at, request.rows));
}

InspectGradients inspection_for(const Job& job, const Layout& layout, const Addresses& addresses,
                                Index rows) {
  if (job.clip_norm == 0 && job.precision != Precision::fp16) return {};
  return {addresses.gradients, layout.trained_size(), static_cast<float>(job.clip_norm),
          addresses.clock, rows * job.target_columns()};
}

Update update_for(const Job& job, const Target& target, const Layout& layout,
                  const Addresses& addresses, Index rows) {
  const Addresses& at = addresses;
  const Index size = layout.trained_size();
  const View rounded = at.rounded ? View{at.rounded, 1, size, size, size, target.element} : View{};
  return {update_rule(*job.optimizer),
          size,
          at.parameters,
          at.gradients,
          at.first,
          at.second,
          rounded,
          at.clock,
          at.cursor,
          rows};
}

}  // namespace lamina
