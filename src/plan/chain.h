#pragma once

// A plain multilayer perceptron, in the form that the fused and resident kernels take. They run
// all its layers themselves, and learn its shape only at run time.

#include "formulas/rules.h"
#include "lamina/layers.h"

namespace lamina {

inline constexpr int most_links = 16;

/// x * factor + offset for each column or, going the other way, (x - offset) * factor.
struct Affine {
  const float* offset = nullptr;
  const float* factor = nullptr;
};

/// y = dropout(activation(x Wᵀ + bias)). Offsets count floats in the flat buffer of parameters,
/// and hold for the gradients and moments too. They and the stride are multiples of 4.
struct Link {
  static constexpr int no_bias = -1;

  int inputs = 0;
  int outputs = 0;
  int weight = 0;  ///< Where W starts. It is [outputs, inputs], and the gaps between rows hold 0.
  int stride = 0;
  int bias = no_bias;
  bool trains = false;  ///< If not, it has no gradients or moments.
  bool drops = false;
  Activation activation = {};
  DropoutRule dropout = {};  ///< Without its `step`, which the kernel knows.
};

struct Chain {
  int depth = 0;
  int first_trained = 0;  ///< Where the backward pass ends; `depth` if no link trains.
  LossRule loss = {};
  float* parameters = nullptr;
  const float* loss_columns = nullptr;  ///< See ComputeLoss::columns.
  Affine feature_scaling = {};
  Affine target_scaling = {};
  Link links[most_links] = {};

  [[nodiscard]] LAMINA_ANYWHERE int inputs() const { return links[0].inputs; }
  [[nodiscard]] LAMINA_ANYWHERE int outputs() const { return links[depth - 1].outputs; }
  [[nodiscard]] LAMINA_ANYWHERE int target_columns() const {
    return loss.kind == LossKind::cross_entropy ? 1 : outputs();
  }

  /// The multiply-adds in the products for one row.
  [[nodiscard]] Index products(bool training) const {
    Index count = 0;
    for (int i = 0; i < depth; ++i) {
      const int passes = 1 + (training ? int{links[i].trains} + int{i > first_trained} : 0);
      count += Index{passes} * links[i].inputs * links[i].outputs;
    }
    return count;
  }
};

}  // namespace lamina
