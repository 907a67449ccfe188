#include "backend/cuda/resident_effort.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace lamina::cuda::resident {
namespace {

constexpr double cycles_per_second = 1.5e9;
constexpr double schedulers = 4;
constexpr double cycles_per_instruction = 3;  // In one warp, whose next mostly awaits its last.
constexpr Effort barrier = {.latency = 40};
constexpr Effort global_read = {.latency = 600};

/// What one warp does for one item.
struct Chore {
  double instructions = 0;
  double shared_cycles = 0;

  /// `longest` is the most items that one warp has, and `total` how many all have together.
  [[nodiscard]] Effort times(double longest, double total) const {
    return {longest * instructions * cycles_per_instruction,
            total * std::max(instructions / schedulers, shared_cycles)};
  }
};

double turns(Index items, Index at_once) { return static_cast<double>(ceil_div(items, at_once)); }

/// `chore` for each of `quads` in every row.
Effort for_quads(const Seating& seating, int quads, const Chore& chore) {
  return chore.times(turns(quads, seating.parts), 1.0 * quads * seating.rows / warp_lanes);
}

Chore product(int quads, double then) { return {25 + 25.0 * quads + then, 10 + 12.0 * quads}; }

double activation_instructions(const Link& link) {
  using enum ActivationKind;
  const ActivationKind kind = link.activation.kind;
  const bool is_cheap = kind == identity || kind == relu || kind == leaky_relu;
  return (is_cheap ? 10 : 100) + (link.drops ? 100 : 0);
}

Effort gather(const Resident& model, const Floorplan& plan, bool shuffles) {
  const double quads = turns(model.chain.inputs(), 4) + turns(model.chain.target_columns(), 4);
  Effort effort = global_read;
  effort.add(for_quads(plan.gathering, plan.gathering.parts, {shuffles ? 200.0 : 60.0}));
  effort.add(for_quads(plan.gathering, static_cast<int>(quads), {40, 64}));
  return effort;
}

Effort rows_phase(const Resident& model, const Floorplan& plan, bool training) {
  const Chain& chain = model.chain;
  const Seating& seating = plan.computing;
  const double meetings = seating.parts > 1 ? 1 : 0;
  Effort effort = for_quads(seating, 1, {80 + 30.0 * chain.outputs()});
  for (int i = 0; i < chain.depth; ++i) {
    const Wiring& link = plan.links[i];
    effort.add(for_quads(seating, link.output_quads,
                         product(link.input_quads, activation_instructions(chain.links[i]))));
    effort.add(barrier, meetings);
    if (!training || i <= chain.first_trained) continue;
    effort.add(for_quads(seating, link.input_quads, product(link.output_quads, 0)));
    effort.add(barrier, meetings);
  }
  effort.add(barrier, 2);
  return effort;
}

Effort gradients(const Floorplan& plan) {
  const int slices = 1 << plan.slices_log2;
  const double rows = turns(plan.band_rows, slices);
  const Chore round = {70 + 15.0 * plan.slices_log2 + 26 * rows, 30 + 8 * rows};
  return round.times(turns(plan.warp_tiles, warp_lanes / slices),
                     turns(plan.trained_tiles, warp_lanes / slices));
}

Effort update(const Floorplan& plan) {
  const double rounds = turns(Index{plan.warp_tiles} * Tile::floats, warp_lanes);
  Effort effort = Chore{45, 8}.times(rounds, rounds * turns(plan.trained_tiles, plan.warp_tiles));
  if (plan.waits_to_update) effort.add(Chore{100}.times(1, plan.workers));
  return effort;
}

}  // namespace

double Effort::seconds(int blocks) const {
  return std::hypot(latency, blocks * load) / cycles_per_second;
}

Efforts efforts_of(const Resident& model, const Floorplan& plan) {
  const Pass& pass = model.course.pass;
  const bool shuffles = !pass.shuffle.is_identity();
  const bool data_stays =
      model.train.count <= plan.held_rows && !shuffles && !model.course.validates;
  const double bands = turns(pass.batch_rows, plan.band_rows);

  Effort step = update(plan);
  step.add(rows_phase(model, plan, true), bands);
  step.add(gradients(plan), bands);
  if (!data_stays) step.add(gather(model, plan, shuffles), bands * plan.band_rows / plan.held_rows);
  if (plan.warps == plan.workers) step.add(Chore{model.rule.keeps_second ? 200.0 : 100}.times(1, 1));

  Effort validation;
  if (model.course.validates) {
    validation.add(rows_phase(model, plan, false), turns(model.validation.count, plan.band_rows));
    validation.add(gather(model, plan, false), turns(model.validation.count, plan.held_rows));
  }
  Efforts efforts = {step, step};
  efforts.mean_step.add(validation, 1 / static_cast<double>(pass.batches));
  efforts.last_step.add(validation);
  return efforts;
}

double layered_step_seconds(const Resident& model, const Card& card) {
  constexpr double kernel_seconds = 2.5e-6;  // One small node of a graph.
  constexpr double report_seconds = 15e-6;   // The host's wait for an epoch's totals.
  constexpr double products_per_cycle = 32;  // A quarter of the peak, as suits narrow matrices.
  const Chain& chain = model.chain;
  const auto seconds = [&](int kernels, Index rows, bool training) {
    return kernels * kernel_seconds + static_cast<double>(rows * chain.products(training)) /
                                          (card.multiprocessors * products_per_cycle) /
                                          cycles_per_second;
  };
  const int forward_kernels = 1 + 2 * chain.depth;
  const int backward_kernels = 2 * (chain.depth - chain.first_trained);
  double epoch_end = report_seconds;
  if (model.course.validates)
    epoch_end += report_seconds + seconds(forward_kernels, model.validation.count, false);
  const Pass& pass = model.course.pass;
  return seconds(forward_kernels + backward_kernels, pass.batch_rows, true) +
         epoch_end / static_cast<double>(pass.batches);
}

}  // namespace lamina::cuda::resident
