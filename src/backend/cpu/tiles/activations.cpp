// Activations and dropout on tiles. A value and its slope are found together, as they share most
// of their work.

// Each formula is one long chain of instructions, and a CPU looks too few ahead to overlap several.
// So GCC is asked to interleave them, which makes a sigmoid a quarter faster on a Zen 1.
#ifndef __clang__
#pragma GCC optimize("schedule-insns")
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/tiles/activations.cpp"
#include <hwy/foreach_target.h>

#include <type_traits>

#include "backend/cpu/block-inl.h"
#include "backend/cpu/philox-inl.h"
#include "backend/cpu/tiles/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::tiles::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

template <class Formula>
HWY_INLINE Formula formula_with(float parameter) {
  if constexpr (std::is_empty_v<Formula>) {
    return {};
  } else {
    return {parameter};
  }
}

HWY_NOINLINE HWY_FLATTEN void drop(const Activations op) {
  const Philox philox(*op.dropout, op.step);
  for (Index first = 0; first < op.units; first += 4) {
    for (Index row = 0; row < op.length; row += lanes) {
      Floats factors[4];
      philox.down_columns(op.first_row + row, first, factors);
      for (Index i = 0; i < std::min<Index>(4, op.units - first); ++i) {
        const Index at = (first + i) * op.x.stride + row;
        store(op.x.data + at, load(op.x.data + at) * factors[i]);
        if (op.slopes != nullptr) store(op.slopes + at, load(op.slopes + at) * factors[i]);
      }
    }
  }
}

template <int Vectors, bool WithSlopes, class Formula>
HWY_INLINE void activate_block(Formula formula, const Activations& op, Index at) {
  Floats x[Vectors];
  for_block<1, Vectors>([&](int, int v) { x[v] = load(op.x.data + at + v * lanes); });
  for_block<1, Vectors>([&](int, int v) {
    if constexpr (WithSlopes) store(op.slopes + at + v * lanes, formula.slope(x[v]));
    store(op.x.data + at + v * lanes, formula.value(x[v]));
  });
}

template <class Formula, bool WithSlopes>
HWY_FLATTEN void activate(const Activations& shared) {
  const Activations op = shared;
  const auto formula = formula_with<Formula>(op.activation.parameter);
  // Lines with no gap between them are taken as one.
  const bool is_dense = op.length == op.x.stride;
  const Index length = is_dense ? op.units * op.length : op.length;
  for (Index unit = 0; unit < (is_dense ? 1 : op.units); ++unit) {
    Index at = unit * op.x.stride;
    const Index end = at + length;
    for (; at + 4 * lanes <= end; at += 4 * lanes) activate_block<4, WithSlopes>(formula, op, at);
    for (; at < end; at += lanes) activate_block<1, WithSlopes>(formula, op, at);
  }
  if (op.dropout != nullptr) drop(shared);
}

Bound<Activations> bind_activations(const Activations& op) {
  Bound<Activations> bound = {op};
  with_formula<Floats>(op.activation, [&]<class Formula>(Formula) {
    bound.kernel = op.slopes != nullptr ? activate<Formula, true> : activate<Formula, false>;
  });
  return bound;
}

}  // namespace
}  // namespace lamina::cpu::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu::tiles {

HWY_EXPORT(bind_activations);
Bound<Activations> bind(const Activations& op) {
  return HWY_DYNAMIC_DISPATCH(bind_activations)(op);
}

}  // namespace lamina::cpu::tiles
#endif
