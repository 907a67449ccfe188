#pragma once

// lamina's own float32 products. Each computes one block of c, on the calling thread.

#include "backend/cpu/range.h"
#include "plan/ops.h"

namespace lamina::cpu {

/// A part of c. Its columns start at a multiple of vector_padding.
struct Block {
  Range rows;
  Range cols;
  bool adds = false;  ///< Whether the product is added to what c holds.
};

/// How a product with a short side is best done, if not as any other is.
enum class Thinness {
  none,
  few_rows_of_dots,  ///< Dot products of a's rows with the stored rows of a transposed b.
  few_cols_of_dots,  ///< The same, with a copy of b.
  few_rows,          ///< Each row of c is a sum of b's rows.
  few_cols,          ///< Each column of c is a sum of the stored rows of a transposed a.
  small_b,           ///< All of b, packed, stays in the first-level cache.
};
Thinness thinness_of(const Gemm& op);

/// The columns of a block of few rows of dots need only start at a multiple of this.
inline constexpr Index dots_grain = 4;
inline constexpr Index most_thin_floats = 32'768;

void multiply_thin(const Gemm& op, Thinness thinness, const Block& block, float* scratch);

void multiply_dense(const Gemm& op, const Block& block, float* scratch);

/// Skips the terms in which a is zero. Returns false, having done nothing, where that would not
/// pay.
bool multiply_if_sparse(const Gemm& op, const Block& block, float* scratch);

// The floats of scratch that each needs for any block.
Index thin_scratch(const Gemm& op);
Index dense_scratch(const Gemm& op);
Index sparse_scratch(const Gemm& op);

}  // namespace lamina::cpu
