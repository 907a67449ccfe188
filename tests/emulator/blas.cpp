// cuBLAS's matrix product, with float32 sums. Matrices are column-major.

#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "emulator/fault.h"
#include "emulator/handles.h"
#include "emulator/memory.h"

namespace lamina::emulator {
namespace {

/// A matrix in device memory, as a product sees it.
struct Operand {
  const void* data;
  cudaDataType type;
  std::size_t rows;
  std::size_t cols;
  std::size_t stride;
  bool transposed = false;

  [[nodiscard]] bool is_valid() const { return stride >= (transposed ? cols : rows); }
  [[nodiscard]] std::size_t offset(std::size_t row, std::size_t col) const {
    return transposed ? row * stride + col : col * stride + row;
  }
};

/// Calls `use(element, i)` for each element, where i is its place in a dense copy.
template <class Use>
void for_each_element(const Operand& matrix, Use use) {
  const auto visit = [&]<class T>(T) {
    // NOLINTNEXTLINE(misc-const-correctness): some uses write.
    T* elements = static_cast<T*>(const_cast<void*>(matrix.data));
    require_on_device(elements, (matrix.offset(matrix.rows - 1, matrix.cols - 1) + 1) * sizeof(T));
    for (std::size_t col = 0; col < matrix.cols; ++col) {
      for (std::size_t row = 0; row < matrix.rows; ++row)
        use(elements[matrix.offset(row, col)], col * matrix.rows + row);
    }
  };
  switch (matrix.type) {
    case CUDA_R_32F: return visit(float{});
    case CUDA_R_16BF: return visit(__nv_bfloat16{});
    case CUDA_R_16F: return visit(__half{});
    default: fault("products of this element type are not emulated");
  }
}

float to_tf32(float value) {
  if (std::isnan(value)) return value;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1FFFU);
}

std::vector<float> read(const Operand& matrix, cublasComputeType_t compute) {
  std::vector<float> dense(matrix.rows * matrix.cols);
  for_each_element(matrix,
                   [&](auto element, std::size_t i) { dense[i] = static_cast<float>(element); });
  if (compute == CUBLAS_COMPUTE_32F_FAST_TF32)
    std::ranges::transform(dense, dense.begin(), to_tf32);
  return dense;
}

void multiply(const Operand& a, const Operand& b, const Operand& c, cublasComputeType_t compute) {
  const std::vector<float> left = read(a, compute);
  const std::vector<float> right = read(b, compute);
  std::vector<float> sums(c.rows * c.cols);
  for (std::size_t col = 0; col < c.cols; ++col) {
    for (std::size_t k = 0; k < b.rows; ++k) {
      const float factor = right[col * b.rows + k];
      for (std::size_t row = 0; row < c.rows; ++row)
        sums[col * c.rows + row] += left[k * a.rows + row] * factor;
    }
  }
  for_each_element(c,
                   [&]<class T>(T& element, std::size_t i) { element = static_cast<T>(sums[i]); });
}

}  // namespace
}  // namespace lamina::emulator

using namespace lamina::emulator;

cublasStatus_t cublasGemmEx(cublasHandle_t, cublasOperation_t a_operation,
                            cublasOperation_t b_operation, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int a_stride, const void* b,
                            cudaDataType b_type, int b_stride, const void* beta, void* c,
                            cudaDataType c_type, int c_stride, cublasComputeType_t compute,
                            cublasGemmAlgo_t) {
  const auto operand = [](const void* data, cudaDataType type, size_t rows, size_t cols,
                          size_t stride, cublasOperation_t operation) {
    return Operand{data, type, rows, cols, stride, operation != CUBLAS_OP_N};
  };
  const Operand left = operand(a, a_type, m, k, a_stride, a_operation);
  const Operand right = operand(b, b_type, k, n, b_stride, b_operation);
  const Operand result = operand(c, c_type, m, n, c_stride, CUBLAS_OP_N);
  if (std::min({m, n, k}) < 1 || !left.is_valid() || !right.is_valid() || !result.is_valid())
    return CUBLAS_STATUS_INVALID_VALUE;
  const bool plain =
      *static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0;
  if (!plain || a_type != b_type || (c_type != a_type && c_type != CUDA_R_32F))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  multiply(left, right, result, compute);
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE ? "an invalid size or stride" : "not emulated";
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return make_stateless<cublasStatus_t>(handle);
}
cublasStatus_t cublasDestroy(cublasHandle_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetWorkspace(cublasHandle_t, void*, size_t) { return CUBLAS_STATUS_SUCCESS; }
