#pragma once

#include <string_view>
#include <variant>

#include "lamina/export.h"

namespace lamina {

// Optimizers have PyTorch's definitions and defaults. Weight decay reaches every trained tensor,
// biases included. It is added to the gradient (L2) unless it is decoupled, when it shrinks the
// weights by lr * weight_decay directly.

struct SGD {
  double lr = 1e-3;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  bool decoupled = false;
};

struct Adam {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
};

/// Adam with decoupled weight decay.
struct AdamW {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 1e-2;
};

struct RMSprop {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double momentum = 0;
  double weight_decay = 0;
  bool decoupled = false;
};

using Optimizer = std::variant<SGD, Adam, AdamW, RMSprop>;

/// "sgd", "adam", "adamw" or "rmsprop", with default settings.
LAMINA_API Optimizer parse_optimizer(std::string_view name);

}  // namespace lamina
