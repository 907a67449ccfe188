#pragma once

// Matrix products through cuBLAS. A row-major c = a b is the column-major cᵀ = bᵀ aᵀ, so cuBLAS
// gets the operands in the other order, and a bias runs down its rows.

#include <cublasLt.h>
#include <cublas_v2.h>

#include <optional>

#include "backend/cuda/runtime.h"
#include "plan/ops.h"

namespace lamina::cuda {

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

/// Products in the background may run beside the others, but no two of either kind side by side.
class Blas {
 public:
  explicit Blas(Index workspace_bytes);

  void multiply(const Gemm& gemm, cudaStream_t stream) const;
  void multiply(const FusedProduct& product, cudaStream_t stream) const;

  /// Empty unless cuBLASLt can do both ops as one, with the same result. It may run the product.
  [[nodiscard]] std::optional<FusedProduct> fuse(const Gemm& gemm, const Pointwise& next,
                                                 cudaStream_t stream) const;

 private:
  [[nodiscard]] std::optional<FusedProduct> fuse_or_throw(const Gemm& gemm, const Pointwise& next,
                                                          cudaStream_t stream) const;
  [[nodiscard]] bool choose_algorithm(FusedProduct& product) const;
  [[nodiscard]] bool keeps_nan(const FusedProduct& product, cudaStream_t stream) const;

  // Products that shared a workspace would race.
  Index workspace_bytes_;
  DeviceMemory workspace_ = allocate_device(workspace_bytes_);
  DeviceMemory background_workspace_ = allocate_device(workspace_bytes_);
  Owned<cublasHandle_t, cublasDestroy> plain_;
  Owned<cublasLtHandle_t, cublasLtDestroy> light_;
};

}  // namespace lamina::cuda
