// The heart of every dense product: a block of it, summed in registers. Highway includes this once
// per instruction set.

#if defined(LAMINA_BLOCK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LAMINA_BLOCK_INL
#undef LAMINA_BLOCK_INL
#else
#define LAMINA_BLOCK_INL
#endif

#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {

// 6 x 2 sums and their operands fill 16 registers, and 6 x 4 fill 32.
inline constexpr bool has_32_registers = lanes == 16 || !HWY_ARCH_X86;
inline constexpr int block_rows = 6;
inline constexpr int block_vectors = has_32_registers ? 4 : 2;

/// Calls `use(row, vector)` for each place in a block, with no loop left.
template <int Rows, int Vectors, class Use>
HWY_INLINE void for_block(Use use) {
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 8
    for (int vector = 0; vector < Vectors; ++vector) use(row, vector);
  }
}

/// sums[i] += a[i * a_row + k * a_step] * b[k * b_step ...], for each k below `depth`.
template <int Unroll, int Rows, int Vectors>
HWY_INLINE void add_products(Floats (&sums)[Rows][Vectors], const float* a, Index a_row,
                             Index a_step, const float* b, Index b_step, Index depth) {
  const auto add_term = [&]() {
    const auto add = [&](int row, int vector) {
      Floats& sum = sums[row][vector];
      sum = hn::MulAdd(hn::Set(tag, a[row * a_row]), load(b + vector * lanes).raw, sum.raw);
    };
    // The inner loop's operands stay in registers, so it is the shorter.
    if constexpr (Rows >= Vectors) {
      for_block<Rows, Vectors>(add);
    } else {
      for_block<Vectors, Rows>([&](int vector, int row) { add(row, vector); });
    }
    a += a_step;
    b += b_step;
  };
  for (; depth >= Unroll; depth -= Unroll) for_block<Unroll, 1>([&](int, int) { add_term(); });
  if constexpr (Unroll > 1) {
#pragma GCC unroll 1
    for (; depth > 0; --depth) add_term();
  }
}

}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
