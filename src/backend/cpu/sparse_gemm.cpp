// Matrix products that skip the zeros of a. After a ReLU or dropout, half or more of the
// activations and of their gradients are zeros, so this passes the FMA peak of a dense product.
//
// A row of c stays in registers, as many vectors wide as they allow, while each non-zero of a's row
// adds its row of b. That takes a load for each multiply-add, so b goes through L1 in small panels.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/sparse_gemm.cpp"
#include <hwy/foreach_target.h>

#include <bit>
#include <utility>

#include "backend/cpu/gemm.h"
#include "backend/cpu/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

// A panel is 24 KB. Eight vectors are the fewest that keep two FMA pipelines full.
constexpr int most_vectors = lanes == 16 ? 8 : 12;
constexpr Index panel_depth = lanes == 16 ? 48 : 64;
constexpr Index panel_floats = panel_depth * most_vectors * lanes;
constexpr Index fewest_cols = 8 * lanes;
constexpr Index fewest_rows = 16;  // To repay the packing of b.

// How much of a is copied at once.
constexpr Index most_rows = 256;
constexpr Index most_depth = 16 * panel_depth;

// On Zen 3 with AVX2 this equals a dense product at 72% non-zeros. Elsewhere it leaves more margin.
constexpr double most_density = lanes == 8 ? 0.65 : 0.5;

/// Some rows of a, for the depth of one panel. Bit k of a row's mask says that value k is not zero.
struct Slice {
  float* values;
  std::uint64_t* masks;
  Index rows;
  Index width;
};

template <int Vectors>
HWY_NOINLINE void add_rows(const Slice a, const float* panel, float* c, Index c_stride,
                           bool accumulates) {
  for (Index row = 0; row < a.rows; ++row, c += c_stride) {
    const float* values = a.values + row * a.width;
    hn::Vec<FloatTag> sums[Vectors];
#pragma GCC unroll 12
    for (int v = 0; v < Vectors; ++v)
      sums[v] = accumulates ? hn::LoadU(tag, c + v * lanes) : hn::Zero(tag);
    for (std::uint64_t left = a.masks[row]; left != 0; left &= left - 1) {
      const std::size_t k = hwy::Num0BitsBelowLS1Bit_Nonzero64(left);
      const auto factor = hn::Set(tag, values[k]);
      const float* b = panel + k * Vectors * lanes;
#pragma GCC unroll 12
      for (int v = 0; v < Vectors; ++v)
        sums[v] = hn::MulAdd(factor, hn::Load(tag, b + v * lanes), sums[v]);
    }
#pragma GCC unroll 12
    for (int v = 0; v < Vectors; ++v) store(c + v * lanes, sums[v]);
  }
}

template <int... Shape>
auto rows_kernel(Index vectors, std::integer_sequence<int, Shape...>) {
  static constexpr decltype(&add_rows<1>) kernels[] = {add_rows<Shape + 1>...};
  return kernels[vectors - 1];
}

HWY_INLINE std::uint64_t non_zeros(const float* values, Index width) {
  std::uint64_t mask = 0;
  for (Index k = 0; k < width; k += lanes) {
    std::uint8_t bytes[8] = {};
    hn::StoreMaskBits(tag, hn::Not(load(values + k) == 0.0f), bytes);  // So that NaN counts.
    mask |= std::bit_cast<std::uint64_t>(bytes) << k;
  }
  return mask;
}

Index copied_rows(const Gemm& op) {
  return round_up(std::min(op.c.rows, most_rows), vector_padding);
}

Index copied_panels(const Gemm& op) {
  return ceil_div(std::min(op.depth(), most_depth), panel_depth);
}

/// A panel, then the values and the mask of each row for each panel's depth.
Index scratch_for(const Gemm& op) {
  return panel_floats + copied_rows(op) * copied_panels(op) * (panel_depth + 2);
}

/// Adds the terms in `depth` to a block of c.
HWY_FLATTEN void multiply_block(const Gemm op, Block block, Range depth, float* scratch) {
  const auto slice = [&](Range rows, Range ks) {
    const Index width = round_up(ks.size(), lanes);
    const Index row = rows.begin - block.rows.begin;
    float* values = scratch + panel_floats +
                    (ks.begin - depth.begin) / panel_depth * copied_rows(op) * (panel_depth + 2);
    auto* masks = reinterpret_cast<std::uint64_t*>(values + copied_rows(op) * panel_depth);
    return Slice{values + row * width, masks + row, rows.size(), width};
  };
  for_runs(block.rows, 32, [&](Range rows) {
    for_runs(depth, panel_depth, [&](Range ks) {
      const Slice a = slice(rows, ks);
      pack(op.a, op.transpose_a, rows, ks, a.values);
      for (Index row = 0; row < a.rows; ++row)
        a.masks[row] = non_zeros(a.values + row * a.width, a.width);
    });
  });

  for_pieces(block.cols, most_vectors * lanes, lanes, [&](Range cols) {
    const auto kernel =
        rows_kernel(ceil_div(cols.size(), lanes), std::make_integer_sequence<int, most_vectors>());
    float* c = static_cast<float*>(op.c.data) + block.rows.begin * op.c.stride + cols.begin;
    for_runs(depth, panel_depth, [&](Range ks) {
      pack(op.b, op.transpose_b, ks, cols, scratch);
      kernel(slice(block.rows, ks), scratch, c, op.c.stride, block.adds || ks.begin > 0);
    });
  });
}

/// The share of non-zeros in a few runs of a, spread over the block's part of it.
double density(const Gemm& op, Range rows) {
  constexpr Index samples = 16;
  const Range depth = {0, op.depth()};
  const Range down = op.transpose_a ? depth : rows;
  const Range along = op.transpose_a ? rows : depth;
  const Index run = std::min<Index>(along.size(), 64);
  Index found = 0;
  for (Index i = 0; i < samples; ++i) {
    const float* values = static_cast<const float*>(op.a.data) +
                          (down.begin + down.size() * i / samples) * op.a.stride + along.begin +
                          (along.size() - run) * i / (samples - 1);
    found += std::count_if(values, values + run, [](float value) { return value != 0; });
  }
  return static_cast<double>(found) / static_cast<double>(samples * run);
}

bool try_to_multiply(const Gemm& op, const Block& block, float* scratch) {
  const bool has_room = round_up(block.cols.end, lanes) <= op.c.reach;
  if (!has_room || block.rows.size() < fewest_rows || block.cols.size() < fewest_cols ||
      op.depth() < panel_depth / 2 || density(op, block.rows) > most_density) {
    return false;
  }
  for_pieces({0, op.depth()}, most_depth, panel_depth, [&](Range depth) {
    for_pieces(block.rows, most_rows, 1, [&](Range rows) {
      multiply_block(op, {rows, block.cols, block.adds}, depth, scratch);
    });
  });
  return true;
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

HWY_EXPORT(scratch_for);
HWY_EXPORT(try_to_multiply);

Index sparse_scratch(const Gemm& op) { return HWY_DYNAMIC_DISPATCH(scratch_for)(op); }

bool multiply_if_sparse(const Gemm& op, const Block& block, float* scratch) {
  return HWY_DYNAMIC_DISPATCH(try_to_multiply)(op, block, scratch);
}

}  // namespace lamina::cpu
#endif
