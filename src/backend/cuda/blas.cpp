#include "backend/cuda/blas.h"

#include <cstdint>
#include <string>

namespace lamina::cuda {
namespace {

constexpr float one = 1;
constexpr float zero = 0;

void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  cudaGetLastError();
  throw Error(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorKind::out_of_memory : ErrorKind::device,
              std::string("cuBLAS could not ") + action + ": " + cublasGetStatusString(status));
}

cudaDataType type_of(const View& view) {
  if (view.element == Element::f32) return CUDA_R_32F;
  return view.element == Element::bf16 ? CUDA_R_16BF : CUDA_R_16F;
}

cublasComputeType_t compute_type(const Gemm& gemm) {
  return gemm.precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

FusedProduct::Layout layout_of(const View& view) {
  return make<FusedProduct::Layout>([&](cublasLtMatrixLayout_t* layout) {
    check(cublasLtMatrixLayoutCreate(layout, type_of(view), view.cols, view.rows, view.stride),
          "describe a matrix");
  });
}

template <class Value>
void set(const FusedProduct& product, cublasLtMatmulDescAttributes_t attribute, Value value) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression,bugprone-multi-level-implicit-pointer-conversion)
  check(cublasLtMatmulDescSetAttribute(product.description.get(), attribute, &value, sizeof value),
        "describe a product");
}

/// The largest power of two, up to 256, that divides the address of every row.
std::uint32_t alignment_of(const View& view) {
  const auto bits =
      reinterpret_cast<std::uintptr_t>(view.data) | (view.stride * size_of(view.element)) | 256U;
  return static_cast<std::uint32_t>(bits & -bits);
}

bool is_epilogue(const Gemm& gemm, const Pointwise& next) {
  const ActivationKind kind = next.activation.kind;
  return next.x.data == gemm.c.data && next.y.data == gemm.c.data && next.rounded_bias != nullptr &&
         !next.skip && next.dropout.step == nullptr && next.dropout.scale == 1 &&
         (kind == ActivationKind::identity || kind == ActivationKind::relu);
}

}  // namespace

Blas::Blas(Index workspace_bytes)
    : workspace_bytes_(workspace_bytes),
      plain_(make<decltype(plain_)>(
          [](cublasHandle_t* handle) { check(cublasCreate(handle), "start"); })),
      light_(make<decltype(light_)>(
          [](cublasLtHandle_t* handle) { check(cublasLtCreate(handle), "start"); })) {
  // Otherwise a product that is split along k may add up its pieces in 16 bits.
  check(cublasSetMathMode(plain_.get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
        "set its arithmetic");
}

void Blas::multiply(const Gemm& gemm, cudaStream_t stream) const {
  const auto& [a, transpose_a, b, transpose_b, c, precision, in_background] = gemm;
  void* const workspace = (in_background ? background_workspace_ : workspace_).get();
  // In this order, because setting the stream drops the workspace.
  check(cublasSetStream(plain_.get(), stream), "take a stream");
  check(cublasSetWorkspace(plain_.get(), workspace, workspace_bytes_), "take a workspace");
  check(cublasGemmEx(plain_.get(), operation(transpose_b), operation(transpose_a), c.cols, c.rows,
                     gemm.depth(), &one, b.data, type_of(b), b.stride, a.data, type_of(a), a.stride,
                     &zero, c.data, type_of(c), c.stride, compute_type(gemm), CUBLAS_GEMM_DEFAULT),
        "multiply matrices");
}

void Blas::multiply(const FusedProduct& product, cudaStream_t stream) const {
  const Gemm& gemm = product.gemm;
  check(cublasLtMatmul(light_.get(), product.description.get(), &one, gemm.b.data, product.b.get(),
                       gemm.a.data, product.a.get(), &zero, gemm.c.data, product.c.get(),
                       gemm.c.data, product.c.get(), &product.algorithm, workspace_.get(),
                       workspace_bytes_, stream),
        "multiply matrices");
}

std::optional<FusedProduct> Blas::fuse(const Gemm& gemm, const Pointwise& next,
                                       cudaStream_t stream) const {
  if (!is_epilogue(gemm, next)) return std::nullopt;
  try {
    return fuse_or_throw(gemm, next, stream);
  } catch (const Error&) {
    return std::nullopt;  // A fault of the device's will show again in the separate ops.
  }
}

std::optional<FusedProduct> Blas::fuse_or_throw(const Gemm& gemm, const Pointwise& next,
                                                cudaStream_t stream) const {
  FusedProduct product = {
      gemm, make<decltype(FusedProduct::description)>([&](cublasLtMatmulDesc_t* description) {
        check(cublasLtMatmulDescCreate(description, compute_type(gemm), CUDA_R_32F),
              "describe a product");
      }),
      layout_of(gemm.a), layout_of(gemm.b), layout_of(gemm.c)};
  const bool relu = next.activation.kind == ActivationKind::relu;
  set(product, CUBLASLT_MATMUL_DESC_TRANSA, operation(gemm.transpose_b));
  set(product, CUBLASLT_MATMUL_DESC_TRANSB, operation(gemm.transpose_a));
  set(product, CUBLASLT_MATMUL_DESC_EPILOGUE,
      relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
  set(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, next.rounded_bias);
  if (!choose_algorithm(product) || !keeps_nan(product, stream)) return std::nullopt;
  set(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, next.rounded_bias);
  return product;
}

bool Blas::choose_algorithm(FusedProduct& product) const {
  using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;
  const auto preference = make<Preference>([](cublasLtMatmulPreference_t* made) {
    check(cublasLtMatmulPreferenceCreate(made), "choose an algorithm");
  });
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof value),
          "choose an algorithm");
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, static_cast<std::uint64_t>(workspace_bytes_));
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(product.gemm.b));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(product.gemm.a));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(product.gemm.c));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(product.gemm.c));

  cublasLtMatmulHeuristicResult_t best = {};
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      light_.get(), product.description.get(), product.b.get(), product.a.get(), product.c.get(),
      product.c.get(), preference.get(), 1, &best, &found);
  check(status, "choose an algorithm");
  product.algorithm = best.algo;
  return found > 0 && best.state == CUBLAS_STATUS_SUCCESS;
}

// cuBLASLt does not promise that its ReLU passes NaN on, and one that made it 0 would hide a
// divergence. So the chosen kernel is tried once, with a bias of NaN. That also shows that it runs.
bool Blas::keeps_nan(const FusedProduct& product, cudaStream_t stream) const {
  const View& c = product.gemm.c;
  const Index bytes = size_of(c.element);
  void* const spare = background_workspace_.get();  // It holds the widest row.
  cuda::check(cudaMemsetAsync(spare, 0xFF, c.cols * bytes, stream), "fill memory");
  set(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, spare);
  multiply(product, stream);
  std::uint32_t bits = 0;
  cuda::check(cudaMemcpyAsync(&bits, c.data, bytes, cudaMemcpyDeviceToHost, stream),
              "copy from the GPU");
  synchronize(stream);
  const std::uint32_t sign = 1U << (8 * bytes - 1);
  return (bits & ~sign) != 0;
}

}  // namespace lamina::cuda
