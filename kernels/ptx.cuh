#pragma once

// All the inline PTX. It needs sm_80, and T is __nv_bfloat16 or __half. An `unsigned` operand holds
// two elements, the first in its low half. `at` counts bytes from the start of dynamic_shared().
//
// Lane 4g + t of a warp holds elements 2t and 2t + 1 of row g of each 8 x 8 matrix.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "launch.cuh"

namespace lamina::cuda::ptx {

/// Code for an older card must leave out every call to this header.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool is_available = false;
#else
inline constexpr bool is_available = true;
#endif

#ifdef __CUDACC__

__device__ __forceinline__ unsigned address(int at) {
  return static_cast<unsigned>(__cvta_generic_to_shared(dynamic_shared())) + at;
}

/// c += a b, for a 16 x 16 and a 16 x 8 matrix. `a` is its quarters column by column, and b0 and b1
/// are the halves of b, transposed. c0 and c1 lie in the upper half of c, and c2 and c3 below them.
template <class T>
__device__ __forceinline__ void mma(float& c0, float& c1, float& c2, float& c3,
                                    const unsigned (&a)[4], unsigned b0, unsigned b1) {
  if constexpr (std::is_same_v<T, __half>) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}

/// Loads four 8 x 8 matrices, or their transposes. Lane 8i + r says where row r of matrix i is.
template <bool transposes>
__device__ __forceinline__ void ldmatrix(unsigned (&m)[4], int at) {
  if constexpr (transposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"(address(at))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"(address(at))
                 : "memory");
  }
}

/// Stores four 8 x 8 matrices end to end from `at`, which is the same in every lane.
__device__ __forceinline__ void stmatrix(int at, int lane, const unsigned (&m)[4]) {
#if __CUDA_ARCH__ >= 900
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   address(at + 16 * lane)),
               "r"(m[0]), "r"(m[1]), "r"(m[2]), "r"(m[3])
               : "memory");
#else
  auto* words = reinterpret_cast<unsigned*>(static_cast<char*>(dynamic_shared()) + at);
  for (int i = 0; i < 4; ++i) words[i * warp_size + lane] = m[i];
#endif
}

/// Rounds two floats and applies ReLU, in one instruction. NaN stays NaN.
template <class T>
__device__ __forceinline__ unsigned cvt_relu(float first, float second) {
  unsigned pair;
  if constexpr (std::is_same_v<T, __half>) {
    asm("cvt.rn.relu.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

/// Starts to copy 1 or 4 floats, aligned to their size, from global memory.
template <int floats>
__device__ __forceinline__ void cp_async(int at, const float* from) {
  const auto source = __cvta_generic_to_global(from);
  if constexpr (floats == 4) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address(at)), "l"(source)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address(at)), "l"(source)
                 : "memory");
  }
}

/// Waits for this thread's copies.
__device__ __forceinline__ void cp_async_wait() { asm volatile("cp.async.wait_all;" ::: "memory"); }

#endif

}  // namespace lamina::cuda::ptx
