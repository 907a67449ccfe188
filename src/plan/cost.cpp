#include "plan/cost.h"

#include "base/overloaded.h"

namespace lamina {
namespace {

template <class... Views>
Cost moving(const Views&... views) {
  return {0, static_cast<double>((views.bytes() + ...))};
}

View floats(Index count) { return {nullptr, 1, count}; }

Cost through_chain(const FusedBatch& batch, bool training) {
  const Chain& chain = batch.chain;
  const Index cols = chain.inputs() + (batch.totals ? chain.target_columns() : chain.outputs());
  return {2 * static_cast<double>(batch.rows * chain.products(training)),
          moving(floats(batch.rows * cols + chain.products(false))).bytes};
}

}  // namespace

Cost cost_of(const Op& op) {
  return match(
      op,
      [](const Gather& gather) {
        const View source = {nullptr, gather.features.rows, gather.features.cols};
        return moving(source, gather.features, gather.targets, gather.targets);
      },
      [](const Gemm& gemm) {
        const auto products = static_cast<double>(gemm.c.rows * gemm.c.cols);
        return Cost{2 * products * static_cast<double>(gemm.depth()),
                    moving(gemm.a, gemm.b, gemm.c).bytes};
      },
      [](const Pointwise& each) { return moving(each.x, each.y, each.skip); },
      [](const PointwiseGradient& each) { return moving(each.dy, each.dx, each.x); },
      [](const MeasureColumns& measure) { return moving(measure.x); },
      [](const Exchange& exchange) { return moving(floats(2 * exchange.count)); },
      [](const NormGradient& norm) { return moving(norm.dy, norm.dx, norm.x); },
      [](const SumWeights& sum) { return moving(floats(sum.targets.rows)); },
      [](const ComputeLoss& loss) { return moving(loss.outputs, loss.targets, loss.gradient); },
      [](const InspectGradients& inspect) { return moving(floats(inspect.size)); },
      [](const Update& update) {
        return moving(floats(update.size * (3 + 2 * update.rule.moments())), update.rounded);
      },
      [](const FusedStep& step) {
        const Cost cost = through_chain(step.batch, true);
        return Cost{cost.flops, cost.bytes + cost_of(Op(step.update)).bytes};
      },
      [](const FusedInference& inference) { return through_chain(inference.batch, false); },
      [](const auto& x_to_y) { return moving(x_to_y.x, x_to_y.y); });
}

Cost cost_of(std::span<const Op> ops) {
  Cost total;
  for (const Op& op : ops) {
    const Cost cost = cost_of(op);
    total.flops += cost.flops;
    total.bytes += cost.bytes;
  }
  return total;
}

}  // namespace lamina
