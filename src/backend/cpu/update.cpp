// The optimizer's step over the flat parameter buffer.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/update.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void inspect_gradients(const InspectGradients op, const Worker& worker) {
  // In double, where the square of no float overflows.
  const hn::Repartition<double, FloatTag> doubles;
  const hn::Half<FloatTag> half;
  auto low = hn::Zero(doubles);
  auto high = hn::Zero(doubles);
  const Range share = worker.share(op.size, vector_padding);
  for (Index i = share.begin; i < share.end; i += lanes) {
    const auto first = hn::PromoteTo(doubles, hn::LoadU(half, op.gradients + i));
    const auto second = hn::PromoteTo(doubles, hn::LoadU(half, op.gradients + i + lanes / 2));
    low = hn::MulAdd(first, first, low);
    high = hn::MulAdd(second, second, high);
  }
  const double squares = sum_over(worker, hn::GetLane(hn::SumOfLanes(doubles, hn::Add(low, high))));
  if (worker.index() == 0) op.finish(squares);
}

HWY_FLATTEN void update(const Update op, const Worker& worker) {
  const StepFactors factors = op.clock->factors;
  const Range share = op.clock->skips ? Range{} : worker.share(op.size, vector_padding);
  for (Index i = share.begin; i < share.end; i += lanes) {
    Floats weight = load(op.parameters + i);
    Floats first = load_or(op.first, i, 0);
    Floats second = load_or(op.second, i, 0);
    apply_update(op.rule, factors, load(op.gradients + i), weight, first, second);
    store(op.parameters + i, weight);
    if (op.first) store(op.first + i, first);
    if (op.second) store(op.second + i, second);
  }
  worker.meet();
  if (worker.index() == 0) op.advance();
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

LAMINA_DISPATCH(InspectGradients, inspect_gradients)
LAMINA_DISPATCH(Update, update)

}  // namespace lamina::cpu
#endif
