#pragma once

// Losses, optimizers and dropout as plain numbers, in the form that kernels take them.

#include <cstdint>

#include "base/arithmetic.h"

namespace lamina {

/// In the order of the Loss variant.
enum class LossKind { mse, l1, huber, bce, cross_entropy };

struct LossRule {
  LossKind kind = LossKind::mse;
  float delta = 0;
  float smoothing = 0;
  float spread = 0;  ///< smoothing / classes
  float class_weight_sum = 0;
};

/// Whether a target names one of `classes` classes.
LAMINA_ANYWHERE bool is_label(float target, Index classes) {
  return target >= 0 && target < static_cast<float>(classes) &&
         target == static_cast<float>(static_cast<int>(target));
}

enum class UpdateKind { sgd, adam, rmsprop };

struct UpdateRule {
  UpdateKind kind = UpdateKind::sgd;
  bool keeps_first = false;
  bool keeps_second = false;
  bool nesterov = false;
  float l2 = 0;
  float decoupled = 0;
  float eps = 0;
  // A moment becomes keep * moment + take * sample. Each take is 1 - keep, found in double.
  float first_keep = 0;
  float first_take = 0;
  float second_keep = 0;
  float second_take = 0;
  double beta1 = 0;
  double beta2 = 0;

  [[nodiscard]] int moments() const { return (keeps_first ? 1 : 0) + (keeps_second ? 1 : 0); }
};

/// Dropout keeps an element where its random word is at least `threshold`. The words come from
/// Philox4x32-10, keyed by the seed; one call serves four neighbouring columns, with the counter
/// (column / 4, row in the whole batch, mask_stream, low half of the step).
struct DropoutRule {
  std::uint32_t threshold = 0;
  float scale = 1;
  std::uint32_t layer = 0;
  std::uint32_t first_row = 0;  ///< Where the rows at hand begin, if they are part of a batch.
  std::uint64_t seed = 0;
  const Index* step = nullptr;  ///< Null: nothing is dropped, though `scale` still applies.
};

LAMINA_ANYWHERE std::uint32_t mask_stream(const DropoutRule& rule, Index step) {
  return rule.layer | (static_cast<std::uint32_t>(step >> 32U) << 16U);
}

}  // namespace lamina
