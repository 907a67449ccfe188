#include "plan/job.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/fail.h"
#include "base/overloaded.h"

namespace lamina {
namespace {

void require_not_negative(double value, std::string_view what) {
  require(value >= 0 && value <= std::numeric_limits<float>::max(),
          "{} must be finite and not negative, but is {}", what, value);
}

void require_fraction(double value, std::string_view what) {
  require(value >= 0 && value < 1, "{} must be at least 0 and under 1, but is {}", what, value);
}

void require_positive(double value, std::string_view what) {
  require(value > 0 && std::isnormal(static_cast<float>(value)), "{} must be positive, but is {}",
          what, value);
}

void validate_optimizer(const Optimizer& optimizer) {
  require_not_negative(learning_rate(optimizer), "the learning rate");
  match(optimizer, [](const auto& any) { require_not_negative(any.weight_decay, "weight decay"); });
  match(
      optimizer,
      [](const SGD& sgd) {
        require_not_negative(sgd.momentum, "momentum");
        require(!sgd.nesterov || sgd.momentum > 0, "Nesterov's method needs a momentum above 0");
      },
      [](const RMSprop& rms) {
        require_fraction(rms.alpha, "alpha");
        require_not_negative(rms.momentum, "momentum");
        require_positive(rms.eps, "eps");
      },
      [](const auto& adam) {
        require_fraction(adam.beta1, "beta1");
        require_fraction(adam.beta2, "beta2");
        require_positive(adam.eps, "eps");
      });
}

void validate_loss(const Loss& loss, Index outputs) {
  const std::vector<float> weights = column_weights(loss);
  require(weights.empty() || std::ssize(weights) == outputs,
          "{} has {} weights, but the model has {} outputs", name(loss), weights.size(), outputs);
  for (const float weight : weights) require_not_negative(weight, "a weight in the loss");
  match(
      loss, [](const Huber& huber) { require_positive(huber.delta, "Huber's delta"); },
      [&](const CrossEntropy& entropy) {
        require(outputs >= 2,
                "cross_entropy needs an output for each class, but the model has 1; "
                "use bce for a single logit");
        require(entropy.label_smoothing >= 0 && entropy.label_smoothing <= 1,
                "label smoothing must be from 0 to 1, but is {}", entropy.label_smoothing);
      },
      [](const auto&) {});
}

void set_decay(UpdateRule& rule, double decay, bool decoupled) {
  (decoupled ? rule.decoupled : rule.l2) = static_cast<float>(decay);
}

void set_first(UpdateRule& rule, double keep) {
  rule.keeps_first = keep > 0 || rule.kind == UpdateKind::adam;
  rule.beta1 = keep;
  rule.first_keep = static_cast<float>(keep);
  rule.first_take = static_cast<float>(1 - keep);
}

void set_second(UpdateRule& rule, double keep, double eps) {
  rule.keeps_second = true;
  rule.beta2 = keep;
  rule.second_keep = static_cast<float>(keep);
  rule.second_take = static_cast<float>(1 - keep);
  rule.eps = static_cast<float>(eps);
}

}  // namespace

bool Job::trains(const TensorSpec& tensor) const {
  return optimizer && tensor.is_parameter() &&
         std::ranges::find(frozen, tensor.layer) == frozen.end();
}

Index Job::target_columns() const {
  return std::holds_alternative<CrossEntropy>(loss) ? 1 : graph.outputs();
}

void validate(const Job& job) {
  validate_loss(job.loss, job.graph.outputs());
  if (!job.optimizer) return;
  validate_optimizer(*job.optimizer);
  require_not_negative(job.clip_norm, "the norm to clip at");
  for (const Index layer : job.frozen) {
    require(job.graph.find(layer, Role::weight).has_value(),
            "cannot freeze layer {}: positions count every layer from 0, and none there has "
            "parameters",
            layer);
  }
  require(std::ranges::any_of(job.graph.tensors(),
                              [&](const TensorSpec& tensor) { return job.trains(tensor); }),
          "there is nothing to train: the model has no parameters, or all are frozen");
}

double learning_rate(const Optimizer& optimizer) {
  return match(optimizer, [](const auto& any) { return any.lr; });
}

UpdateRule update_rule(const Optimizer& optimizer) {
  UpdateRule rule;
  match(
      optimizer,
      [&](const SGD& sgd) {
        rule.nesterov = sgd.nesterov;
        set_first(rule, sgd.momentum);
        set_decay(rule, sgd.weight_decay, sgd.decoupled);
      },
      [&](const RMSprop& rms) {
        rule.kind = UpdateKind::rmsprop;
        set_first(rule, rms.momentum);
        set_second(rule, rms.alpha, rms.eps);
        set_decay(rule, rms.weight_decay, rms.decoupled);
      },
      [&](const auto& adam) {
        rule.kind = UpdateKind::adam;
        set_first(rule, adam.beta1);
        set_second(rule, adam.beta2, adam.eps);
        set_decay(rule, adam.weight_decay, std::holds_alternative<AdamW>(optimizer));
      });
  return rule;
}

LossRule loss_rule(const Loss& loss, Index outputs) {
  LossRule rule = {.kind = static_cast<LossKind>(loss.index())};
  if (const auto* huber = std::get_if<Huber>(&loss)) rule.delta = huber->delta;
  if (const auto* entropy = std::get_if<CrossEntropy>(&loss)) {
    const std::vector<float>& weights = entropy->class_weights;
    rule.smoothing = entropy->label_smoothing;
    rule.spread = rule.smoothing / static_cast<float>(outputs);
    rule.class_weight_sum =
        weights.empty() ? static_cast<float>(outputs)
                        : static_cast<float>(std::reduce(weights.begin(), weights.end(), 0.0));
  }
  return rule;
}

DropoutRule dropout_rule(float rate, Index layer, std::uint64_t seed, const Index* step) {
  const bool drops_all = rate >= 1;
  return {.threshold = drops_all ? 0 : static_cast<std::uint32_t>(std::ldexp(double{rate}, 32)),
          .scale = drops_all ? 0 : 1 / (1 - rate),
          .layer = static_cast<std::uint32_t>(layer),
          .seed = seed,
          .step = step};
}

std::vector<float> column_weights(const Loss& loss) {
  return match(
      loss, [](const BCEWithLogits& bce) { return bce.positive_weights; },
      [](const CrossEntropy& entropy) { return entropy.class_weights; },
      [](const auto&) { return std::vector<float>(); });
}

}  // namespace lamina
