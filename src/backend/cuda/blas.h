#pragma once

// Matrix products through cuBLAS. A row-major c = a b is the column-major cᵀ = bᵀ aᵀ, so cuBLAS
// gets the operands in the other order, and a bias runs down its rows.

#include <cublasLt.h>
#include <cublas_v2.h>

#include <optional>

#include "backend/cuda/runtime.h"
#include "plan/ops.h"

namespace lamina::cuda {

/// A stream with a workspace of its own. Products that shared one would race, and not repeat.
struct Lane {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;
};

/// A product with a bias, and perhaps a ReLU, applied by cuBLASLt as it stores the result.
struct FusedProduct {
  using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

  Gemm gemm;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> description;
  Layout a;
  Layout b;
  Layout c;
  cublasLtMatmulAlgo_t algorithm = {};
};

class Blas {
 public:
  Blas();

  void multiply(const Gemm& gemm, const Lane& lane) const;
  void multiply(const FusedProduct& product, const Lane& lane) const;

  /// Empty unless cuBLASLt can do both ops as one, with the same result. It may run the product,
  /// and overwrite `spare`, which must hold a row of the result.
  [[nodiscard]] std::optional<FusedProduct> fuse(const Gemm& gemm, const Pointwise& next,
                                                 const Lane& lane, void* spare) const;

 private:
  [[nodiscard]] std::optional<FusedProduct> fuse_or_throw(const Gemm& gemm, const Pointwise& next,
                                                          const Lane& lane, void* spare) const;
  [[nodiscard]] bool choose_algorithm(FusedProduct& product, const Lane& lane) const;
  [[nodiscard]] bool keeps_nan(const FusedProduct& product, const Lane& lane, void* spare) const;

  Owned<cublasHandle_t, cublasDestroy> plain_;
  Owned<cublasLtHandle_t, cublasLtDestroy> light_;
};

}  // namespace lamina::cuda
