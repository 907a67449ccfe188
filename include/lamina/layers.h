#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lamina/export.h"
#include "lamina/matrix.h"

namespace lamina {

/// y = x Wᵀ + b, with W stored as [width, inputs].
struct Linear {
  Index width = 0;
  bool bias = true;
};

enum class ActivationKind {
  identity,
  relu,
  leaky_relu,
  sigmoid,
  tanh,
  softplus,
  silu,
  gelu,
  gelu_tanh,
  elu,
  mish,
  sine,
};

/// A function applied to each element. The types below name each one.
struct Activation {
  ActivationKind kind = ActivationKind::identity;
  float parameter = 0;
};

template <ActivationKind Kind>
struct PlainActivation : Activation {
  PlainActivation() : Activation{Kind} {}
};

using ReLU = PlainActivation<ActivationKind::relu>;
using Sigmoid = PlainActivation<ActivationKind::sigmoid>;
using Tanh = PlainActivation<ActivationKind::tanh>;
using Softplus = PlainActivation<ActivationKind::softplus>;
using SiLU = PlainActivation<ActivationKind::silu>;
using GELU = PlainActivation<ActivationKind::gelu>;
using GELUTanh = PlainActivation<ActivationKind::gelu_tanh>;
using Mish = PlainActivation<ActivationKind::mish>;

struct LeakyReLU : Activation {
  explicit LeakyReLU(float slope = 0.01f) : Activation{ActivationKind::leaky_relu, slope} {}
};

struct ELU : Activation {
  explicit ELU(float alpha = 1) : Activation{ActivationKind::elu, alpha} {}
};

/// sin(frequency * x)
struct Sine : Activation {
  explicit Sine(float frequency = 1) : Activation{ActivationKind::sine, frequency} {}
};

/// In training, zeroes each element with probability `rate` and scales the rest to keep the mean.
struct Dropout {
  float rate = 0.5f;
};

/// Standardises each row, then scales and shifts each column.
struct LayerNorm {
  float eps = 1e-5f;
};

/// Standardises each column, by the batch in training and by running statistics otherwise; then
/// scales and shifts it.
struct BatchNorm {
  float eps = 1e-5f;
  float momentum = 0.1f;
};

/// Adds the input of the `span` layers before it to their output. Spans may nest and overlap.
struct Residual {
  Index span = 1;
};

/// Does nothing but take a position, so that tensor names match a PyTorch model that has one.
struct Flatten {};

using Layer = std::variant<Linear, Activation, Dropout, LayerNorm, BatchNorm, Residual, Flatten>;

/// Reads a list such as "256,relu,dropout:0.2,out". `out` is a linear layer `outputs` wide.
LAMINA_API std::vector<Layer> parse_layers(std::string_view text, Index outputs = 0);

/// The text that parse_layers reads back as the same layers.
LAMINA_API std::string to_string(const std::vector<Layer>& layers);

}  // namespace lamina
