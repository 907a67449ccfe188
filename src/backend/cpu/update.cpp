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

HWY_INLINE void update_with(const UpdateRule rule, const Update& op, Range run,
                            const float* gradients) {
  const StepFactors factors = op.clock->factors;
  float* const parameters = op.parameters;
  float* const firsts = op.first;
  float* const seconds = op.second;
  for (Index i = run.begin; i < run.end; i += lanes) {
    Floats weight = load(parameters + i);
    Floats first = rule.keeps_first ? load(firsts + i) : 0.0f;
    Floats second = rule.keeps_second ? load(seconds + i) : 0.0f;
    apply_update(rule, factors, load(gradients + (i - run.begin)), weight, first, second);
    store(parameters + i, weight);
    if (rule.keeps_first) store(firsts + i, first);
    if (rule.keeps_second) store(seconds + i, second);
  }
}

/// The two commonest rules get loops with no branches.
HWY_FLATTEN void update_by_rule(const Update& op, Range run, const float* gradients) {
  const auto with_constant = [&](UpdateKind kind, bool keeps_moments) {
    UpdateRule rule = op.rule;
    rule.kind = kind;
    rule.keeps_first = rule.keeps_second = keeps_moments;
    update_with(rule, op, run, gradients);
  };
  if (op.rule.kind == UpdateKind::adam) return with_constant(UpdateKind::adam, true);
  if (op.rule.moments() == 0) return with_constant(UpdateKind::sgd, false);
  update_with(op.rule, op, run, gradients);
}

void update(const Update& op, const Worker& worker) {
  const Range share = op.clock->skips ? Range{} : worker.share(op.size, vector_padding);
  update_by_rule(op, share, op.gradients + share.begin);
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

HWY_EXPORT(update_by_rule);

void update_run(const Update& op, Range run, const float* gradients) {
  HWY_DYNAMIC_DISPATCH(update_by_rule)(op, run, gradients);
}

}  // namespace lamina::cpu
#endif
