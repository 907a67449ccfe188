#include "backend/reference/optimizers.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/overloaded.h"

namespace lamina::reference {
namespace {

/// One parameter in one step.
struct Step {
  double rate;
  double count;
  double gradient;
  double& weight;
  double& first;
  double& second;

  void decay(double amount, bool decoupled) {
    if (decoupled) {
      weight *= 1 - rate * amount;
    } else {
      gradient += amount * weight;
    }
  }
};

void take(const SGD& sgd, Step step) {
  step.decay(sgd.weight_decay, sgd.decoupled);
  step.first = sgd.momentum * step.first + step.gradient;
  step.weight -=
      step.rate * (sgd.nesterov ? step.gradient + sgd.momentum * step.first : step.first);
}

void take(const RMSprop& rms, Step step) {
  step.decay(rms.weight_decay, rms.decoupled);
  step.second = rms.alpha * step.second + (1 - rms.alpha) * step.gradient * step.gradient;
  step.first = rms.momentum * step.first + step.gradient / (std::sqrt(step.second) + rms.eps);
  step.weight -= step.rate * step.first;
}

template <class AnyAdam>
void take(const AnyAdam& adam, Step step) {
  step.decay(adam.weight_decay, std::is_same_v<AnyAdam, AdamW>);
  step.first = adam.beta1 * step.first + (1 - adam.beta1) * step.gradient;
  step.second = adam.beta2 * step.second + (1 - adam.beta2) * step.gradient * step.gradient;
  const double mean = step.first / (1 - std::pow(adam.beta1, step.count));
  const double mean_square = step.second / (1 - std::pow(adam.beta2, step.count));
  step.weight -= step.rate * mean / (std::sqrt(mean_square) + adam.eps);
}

}  // namespace

void update(const Optimizer& optimizer, double rate, Index count, const Table& gradient,
            Table& weights, Moments& moments) {
  match(optimizer, [&](const auto& kind) {
    for (std::size_t i = 0; i < weights.values.size(); ++i) {
      take(kind, {rate, static_cast<double>(count), gradient.values[i], weights.values[i],
                  moments.first.values[i], moments.second.values[i]});
    }
  });
}

double clip_factor(std::span<const Table> gradients, double clip_norm) {
  if (clip_norm == 0) return 1;
  double squares = 0;
  for (const Table& gradient : gradients) {
    for (const double value : gradient.values) squares += value * value;
  }
  return std::min(1.0, clip_norm / (std::sqrt(squares) + 1e-6));
}

double scheduled_rate(const RatePlan& plan, Index step) {
  const auto share = [](Index part, Index whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  const Index k = step - plan.first_step;
  if (k < plan.warmup_steps) return plan.peak * share(k + 1, plan.warmup_steps);
  if (plan.cosine_steps == 0) return plan.peak;
  const double lowest = plan.floor * plan.peak;
  const double angle = std::numbers::pi * share(k - plan.warmup_steps, plan.cosine_steps);
  return lowest + (plan.peak - lowest) * (1 + std::cos(angle)) / 2;
}

}  // namespace lamina::reference
