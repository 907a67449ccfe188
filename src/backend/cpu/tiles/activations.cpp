// Activations and dropout on tiles. A value and its slope are found together, as they share most
// of their work.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/tiles/activations.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/philox-inl.h"
#include "backend/cpu/tiles/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::tiles::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

template <bool WithSlopes, class Formula>
HWY_NOINLINE HWY_FLATTEN void apply(Formula formula, const Activations& HWY_RESTRICT op) {
  for (Index unit = 0; unit < op.units; ++unit) {
    for (Index at = unit * op.x.stride, end = at + op.length; at < end; at += lanes) {
      const Floats x = load(op.x.data + at);
      if constexpr (WithSlopes) store(op.slopes + at, formula.slope(x));
      store(op.x.data + at, formula.value(x));
    }
  }
}

HWY_NOINLINE HWY_FLATTEN void drop(const Activations& HWY_RESTRICT op) {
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

void activate_here(const Activations& op) {
  with_formula<Floats>(op.activation, [&](auto formula) {
    op.slopes != nullptr ? apply<true>(formula, op) : apply<false>(formula, op);
  });
  if (op.dropout != nullptr) drop(op);
}

}  // namespace
}  // namespace lamina::cpu::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu::tiles {

LAMINA_BEST(void, activate, Activations)

}  // namespace lamina::cpu::tiles
#endif
