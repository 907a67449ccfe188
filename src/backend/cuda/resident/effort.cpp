#include "backend/cuda/resident/effort.h"

#include <algorithm>
#include <cmath>

namespace lamina::cuda::resident {
namespace {

constexpr double cycles_per_second = 1.5e9;
constexpr double schedulers = 4;
constexpr double cycles_per_instruction = 2;  // Of a warp that has its scheduler to itself.
// The schedulers run dry while the last warps arrive.
constexpr Effort barrier = {.latency = 100, .load = 100};
constexpr Effort global_read = {.latency = 600};

/// What one warp does for one item. The figures below are rounded counts from the kernel's code.
struct Chore {
  static constexpr double waiting_cycles = 100;  // For loads that depend on each other.

  double instructions = 0;
  double shared_cycles = 0;

  /// `longest` is the most items that one warp has, and `total` how many all have together.
  [[nodiscard]] Effort times(double longest, double total) const {
    return {longest * (instructions * cycles_per_instruction + waiting_cycles),
            total * std::max(instructions / schedulers, shared_cycles)};
  }
};

double turns(Index items, Index at_once) {
  return std::ceil(static_cast<double>(items) / static_cast<double>(at_once));
}

/// `chore` for each of `items` at each of `seats`.
Effort for_seats(const Seating& seating, int seats, double items, const Chore& chore) {
  const double rounds = std::ceil(items / seating.parts);
  if (seating.by_warp) return chore.times(rounds, rounds * turns(seats, seating.seats));
  return chore.times(rounds * turns(seats, seating.seats), std::ceil(items * seats / warp_lanes));
}

/// A product of `depth` terms for each of a link's outputs, and `then` more instructions for each.
Effort product(const Floorplan& plan, const Wiring& link, int depth, double then) {
  const double grain = std::min(link.grain, link.outputs);
  return for_seats(plan.computing, plan.band_quads, turns(link.outputs, link.grain),
                   {40 + depth * (4 + 4.0 * link.grain) + grain * then, 6.0 * depth + 8 * grain});
}

double activation_instructions(const Link& link) {
  using enum ActivationKind;
  const ActivationKind kind = link.activation.kind;
  const bool is_cheap = kind == identity || kind == relu || kind == leaky_relu;
  return (is_cheap ? 15 : 100) + (link.drops ? 80 : 0);
}

Effort gather(const Resident& model, const Floorplan& plan, bool shuffles) {
  const int rows = 4 * plan.band_quads * plan.held_bands;
  const double quads = turns(model.chain.inputs(), 4) + turns(model.chain.target_columns(), 4);
  Effort effort;
  effort.add(global_read, turns(rows, plan.gathering.seats));
  effort.add(for_seats(plan.gathering, rows, plan.gathering.parts, {shuffles ? 250.0 : 100}));
  effort.add(for_seats(plan.gathering, rows, quads, {40, 64}));
  return effort;
}

Effort rows_phase(const Resident& model, const Floorplan& plan, bool training) {
  const Chain& chain = model.chain;
  const Seating& seating = plan.computing;
  const int team_threads = warp_lanes * (seating.by_warp ? 1 : plan.warps);
  const double loss_rounds = turns(Index{4} * seating.seats, team_threads);
  Effort effort =
      Chore{40 + 30.0 * chain.outputs()}.times(loss_rounds, turns(plan.band_rows, warp_lanes));
  int stages = 0;
  for (int i = 0; i < chain.depth; ++i, ++stages) {
    const Wiring& link = plan.links[i];
    effort.add(product(plan, link, link.inputs, activation_instructions(chain.links[i])));
    if (!training || i <= chain.first_trained) continue;
    effort.add(product(plan, plan.links[i - 1], link.outputs, 8));
    ++stages;
  }
  if (plan.workers > 1) effort.add(barrier, 2 + (seating.by_warp ? 0 : stages));
  const double busy_warps = seating.by_warp ? turns(plan.band_quads, seating.seats) : plan.warps;
  // Every warp follows the step, and a busy one each stage, even where it has no item.
  effort.load += (60.0 * plan.warps + 20 * stages * busy_warps) / schedulers;
  return effort;
}

Effort gradients(const Floorplan& plan) {
  const int slices = 1 << plan.slices_log2;
  const double quads = turns(plan.band_quads, slices);
  const Chore round = {80 + 15.0 * plan.slices_log2 + 100 * quads, 30 + 32 * quads};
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
  const bool data_stays = model.train.count <= Index{plan.band_rows} * plan.held_bands &&
                          !shuffles && !model.course.validates;
  const double bands = turns(pass.batch_rows, plan.band_rows);

  Effort step = update(plan);
  step.add(rows_phase(model, plan, true), bands);
  step.add(gradients(plan), bands);
  if (!data_stays) step.add(gather(model, plan, shuffles), bands / plan.held_bands);
  // The bookkeeping holds up a lone warp only on a full card, where the load is what counts.
  step.load += (model.rule.keeps_second ? 250 : 150) / schedulers;

  Effort validation;
  if (model.course.validates) {
    const double validation_bands = turns(model.validation.count, plan.band_rows);
    validation.add(rows_phase(model, plan, false), validation_bands);
    validation.add(gather(model, plan, false), std::ceil(validation_bands / plan.held_bands));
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
  // Small products take in the ops after them, and all the weight gradients are one kernel.
  const int forward_kernels = 1 + chain.depth;
  const int backward_kernels = chain.depth - chain.first_trained + 1;
  double epoch_end = report_seconds;
  if (model.course.validates)
    epoch_end += report_seconds + seconds(forward_kernels, model.validation.count, false);
  const Pass& pass = model.course.pass;
  return seconds(forward_kernels + backward_kernels, pass.batch_rows, true) +
         epoch_end / static_cast<double>(pass.batches);
}

}  // namespace lamina::cuda::resident
