#pragma once

// Whatever changes from step to step. It lives in the memory of the device that runs the steps,
// which moves it on by itself: a replayed CUDA graph can take no new arguments.

#include <cmath>
#include <numbers>

#include "base/arithmetic.h"
#include "formulas/rules.h"
#include "formulas/shuffle.h"

namespace lamina {

/// Where the next batch comes from.
struct Cursor {
  struct Source {
    const float* data = nullptr;
    Index stride = 0;
  };

  Source features;
  Source targets;
  Source weights;
  Shuffle shuffle;
  Index position = 0;  ///< Of the batch's first row, before shuffling.
};

/// The learning rate from `first_step` on: a linear climb, then half a cosine or a constant.
struct RatePlan {
  double peak = 0;
  Index first_step = 0;
  Index warmup_steps = 0;
  Index cosine_steps = 0;
  double floor = 0;
};

LAMINA_ANYWHERE double cosine_of_half_turns(double half_turns) {
#ifdef __CUDA_ARCH__
  return cospi(half_turns);  // cos would bring in a slow path that needs local memory.
#else
  return std::cos(std::numbers::pi * half_turns);
#endif
}

LAMINA_ANYWHERE double rate_at(const RatePlan& plan, Index step) {
  const auto elapsed = static_cast<double>(step - plan.first_step);
  const auto warmup = static_cast<double>(plan.warmup_steps);
  if (elapsed < warmup) return plan.peak * (elapsed + 1) / warmup;
  if (plan.cosine_steps == 0) return plan.peak;
  const double wave =
      cosine_of_half_turns((elapsed - warmup) / static_cast<double>(plan.cosine_steps));
  return plan.peak * (plan.floor + (1 - plan.floor) * (1 + wave) / 2);
}

/// What the coming update multiplies by.
struct StepFactors {
  float rate = 0;
  float gradient = 1;  ///< Undoes the loss scale, and clips.
  float first = 1;     ///< Adam's bias corrections.
  float second = 1;
};

struct Clock {
  static constexpr float first_loss_scale = 128;
  static constexpr float smallest_loss_scale = 0x1p-16f;
  static constexpr float largest_loss_scale = 0x1p24f;
  static constexpr int steps_to_double_scale = 2000;

  RatePlan plan;
  StepFactors factors;
  Index step = 0;
  double beta1_power = 1;  ///< To the number of the coming update. A skipped step does not count.
  double beta2_power = 1;

  // To keep fp16 gradients from vanishing, the loss is a sum instead of a mean, times a scale. So
  // one scale suits every size of batch. A step that overflows is skipped and halves the scale, and
  // a long calm doubles it.
  bool scales_loss = false;
  bool skips = false;
  int calm_steps = 0;
  float loss_scale = 1;
  float gradient_scale = 1;  ///< The stored gradients over those of the mean loss.

  Clock(const UpdateRule& rule, bool dynamic_scale)
      : scales_loss(dynamic_scale), loss_scale(dynamic_scale ? first_loss_scale : 1) {
    count_update(rule);
  }

  /// Decides the coming update from the sum of the squared gradients of a loss of `terms` terms.
  LAMINA_ANYWHERE void inspect(double squares, float clip_norm, Index terms) {
    if (scales_loss) gradient_scale = loss_scale * static_cast<float>(terms);
    const double norm = sqrt(squares) / gradient_scale;
    const double clip = clip_norm > 0 && norm + 1e-6 > clip_norm ? clip_norm / (norm + 1e-6) : 1;
    factors.gradient = static_cast<float>(clip / gradient_scale);
    // An overflow that no scale can mend goes through, to be seen as divergence.
    skips = scales_loss && loss_scale > smallest_loss_scale && !(norm <= 1e300);
  }

  LAMINA_ANYWHERE void follow_plan() { factors.rate = static_cast<float>(rate_at(plan, step)); }

  /// Ends a step and prepares the next.
  LAMINA_ANYWHERE void advance(const UpdateRule& rule) {
    ++step;
    follow_plan();
    if (!skips) count_update(rule);
    if (scales_loss) rescale();
  }

 private:
  LAMINA_ANYWHERE void count_update(const UpdateRule& rule) {
    if (rule.kind != UpdateKind::adam) return;
    beta1_power *= rule.beta1;
    beta2_power *= rule.beta2;
    factors.first = static_cast<float>(1 / (1 - beta1_power));
    factors.second = static_cast<float>(1 / sqrt(1 - beta2_power));
  }

  LAMINA_ANYWHERE void rescale() {
    calm_steps = skips ? 0 : calm_steps + 1;
    if (skips) loss_scale /= 2;
    if (calm_steps < steps_to_double_scale) return;
    calm_steps = 0;
    if (loss_scale < largest_loss_scale) loss_scale *= 2;
  }
};

/// Sums over the rows seen so far, each counted by its weight.
struct Totals {
  double loss = 0;
  double divisor = 0;  ///< loss / divisor is the mean loss.
  double score = 0;    ///< Right answers, or squared errors.
  double answers = 0;  ///< score / answers is the accuracy, or the mean squared error.
  double bad_labels = 0;

  [[nodiscard]] LAMINA_ANYWHERE double mean_loss() const { return loss / divisor; }

  /// Whether all labels were good, some row had weight, and the loss is finite.
  [[nodiscard]] LAMINA_ANYWHERE bool is_sound() const {
    return bad_labels == 0 && divisor > 0 && loss - loss == 0;
  }

  LAMINA_ANYWHERE void add(const Totals& other, double weight = 1) {
    loss += weight * other.loss;
    divisor += weight * other.divisor;
    score += weight * other.score;
    answers += weight * other.answers;
    bad_labels += other.bad_labels;
  }

  static Totals sum(Totals one, const Totals& other) {
    one.add(other);
    return one;
  }
};

}  // namespace lamina
