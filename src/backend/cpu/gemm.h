#pragma once

// lamina's own float32 products. Each computes one block of c, on the calling thread.

#include "backend/cpu/range.h"
#include "plan/ops.h"

namespace lamina::cpu {

/// A part of c. Its columns start at a multiple of vector_padding.
struct Block {
  Range rows;
  Range cols;
};

void multiply_dense(const Gemm& op, const Block& block, float* scratch);

/// Skips the terms in which a is zero. Returns false, having done nothing, where that would not
/// pay.
bool multiply_if_sparse(const Gemm& op, const Block& block, float* scratch);

// The floats of scratch that each needs for any block.
Index dense_scratch(const Gemm& op);
Index sparse_scratch(const Gemm& op);

}  // namespace lamina::cpu
