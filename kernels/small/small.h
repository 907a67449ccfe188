#pragma once

// Products that are over in a few microseconds. For these cuBLAS leaves most of the card idle, and
// each further launch costs as much as the arithmetic. That is in float32, whatever the elements.

#include <variant>

#include "kernels.h"

namespace lamina::cuda {

/// A product, and the ops that take its result while that is still in registers: first any
/// addition, as where a residual's gradients meet, and then any sequel.
struct SmallProduct {
  using Sequel = std::variant<std::monostate, Pointwise, PointwiseGradient, ComputeLoss>;

  Gemm gemm;
  View addend = {};
  View result = gemm.c;  ///< gemm.c + addend.
  Sequel sequel = {};
};

inline bool is_weight_gradient(const Gemm& gemm) { return gemm.transpose_a && !gemm.transpose_b; }

/// Such products, of one element type and with float32 results, side by side in one launch.
struct WeightGradients {
  static constexpr int most = 8;

  struct Part {
    Gemm gemm;
    float* bias_gradient = nullptr;  ///< Gets the sum of the rows of gemm.a.
  };

  Part parts[most];
  int count = 0;
};

/// Whether these kernels can do the product, and are faster at it than cuBLAS.
bool is_small(const Gemm& gemm, const Card& card);

/// Makes the op part of the product, or returns false.
bool try_to_join(SmallProduct& product, const Op& op, const Card& card);

void enqueue(const SmallProduct& op, const Queue& queue);
void enqueue(const WeightGradients& op, const Queue& queue);

}  // namespace lamina::cuda
