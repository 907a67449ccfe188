#include "backend/cpu/fused.h"

#include <cstring>

#include "backend/cpu/kernels.h"
#include "backend/cpu/tiles/network.h"

namespace lamina::cpu {
namespace {

using tiles::Blueprint;

// A worker's scratch holds the divisor of its rows' loss, then its slot, then its network.
constexpr Index slot_start = vector_padding;

Blueprint blueprint_for(const FusedBatch& batch, bool training, int workers) {
  return {batch.chain, round_up(ceil_div(batch.rows, workers), vector_padding), training};
}

/// Calls `use(slot, first_row)` for each tile of this worker's rows.
template <class Use>
void for_own_tiles(const FusedBatch& batch, const Blueprint& blueprint, const Worker& worker,
                   Use use) {
  const Cursor cursor = *batch.cursor;
  const Range rows = worker.share(batch.rows, vector_padding);
  const Selection selection = {cursor.features, batch.totals ? cursor.targets : Cursor::Source{},
                               batch.weighted ? cursor.weights : Cursor::Source{}, nullptr,
                               cursor.position + rows.end};
  tiles::Feed feed(batch.chain, blueprint, selection, worker.scratch() + slot_start);
  feed.set_shuffle(cursor.shuffle);
  for_runs(rows, blueprint.tile_rows, [&](Range tile) {
    use(feed.load({cursor.position + tile.begin, cursor.position + tile.end}), tile.begin);
  });
}

tiles::Network network_for(const FusedBatch& batch, const Blueprint& blueprint,
                           const Worker& worker) {
  return {batch.chain, blueprint, batch.chain.parameters, nullptr,
          worker.scratch() + slot_start + blueprint.slot_size};
}

/// Adds up the workers' gradients in a fixed order. Each takes some rows of every link.
void gather_gradients(const FusedStep& op, const Blueprint& blueprint, const Worker& worker) {
  double divisor = 0;
  for (int other = 0; other < worker.count(); ++other) {
    double part = 0;
    std::memcpy(&part, worker.scratch_of(other), sizeof part);
    divisor += part;
  }
  const auto rows_here = static_cast<double>(op.batch.rows);
  const float factor =
      tiles::mean_factor(divisor * (1 + static_cast<double>(op.other_rows) / rows_here));
  const Index start = slot_start + blueprint.slot_size + blueprint.gradient;
  const auto add_up = [&](Index from, float* __restrict to, Index count) {
    for (int other = 0; other < worker.count(); ++other) {
      const float* part = worker.scratch_of(other) + start + from;
      for (Index i = 0; i < count; ++i) to[i] = (other == 0 ? 0 : to[i]) + factor * part[i];
    }
  };
  for (int i = 0; i < op.batch.chain.depth; ++i) {
    const Link& link = op.batch.chain.links[i];
    const tiles::Place& packed = blueprint.parts[i].packed;
    const Range rows = worker.share(link.trains ? link.outputs : 0);
    for (Index row = rows.begin; row < rows.end; ++row) {
      add_up(packed.weight + row * packed.stride, op.gradients + link.weight + row * link.stride,
             link.inputs);
      if (link.bias != Link::no_bias)
        add_up(packed.bias + row * packed.bias_step, op.gradients + link.bias + row, 1);
    }
  }
}

}  // namespace

Fitness assess(const FusedBatch& batch, bool training, int threads) {
  Fitness fitness = tiles::fitness_of(batch.chain, batch.rows, batch.precision);
  // The layered path can share out a few rows by their columns.
  const bool is_worth_sharing =
      batch.rows * tiles::row_work(batch.chain, training) > products_worth_sharing;
  if (is_worth_sharing && threads > 1 && workers_for(batch, training, threads) == 1)
    fitness.gain = Fitness::Gain::never;
  return fitness;
}

int workers_for(const FusedBatch& batch, bool training, int threads) {
  // Each has a whole gradient to hand over, which fewer rows would not repay.
  constexpr Index fewest_rows = 32;
  const Index shares =
      2 * batch.rows * tiles::row_work(batch.chain, training) / products_worth_sharing;
  return static_cast<int>(
      std::clamp<Index>(std::min(shares, batch.rows / fewest_rows), 1, threads));
}

Index scratch_floats(const FusedBatch& batch, bool training, int workers) {
  const Blueprint blueprint = blueprint_for(batch, training, workers);
  return slot_start + blueprint.slot_size + blueprint.working_size;
}

void run(const FusedStep& op, const Worker& worker) {
  const Blueprint blueprint = blueprint_for(op.batch, true, worker.count());
  tiles::Network network = network_for(op.batch, blueprint, worker);
  const Index step = op.update.clock->step;
  Totals totals;
  for_own_tiles(op.batch, blueprint, worker, [&](const tiles::Slot& slot, Index first_row) {
    totals.add(network.train(slot, first_row, step));
  });
  network.take_gradient(1);
  op.batch.totals[worker.index()].add(totals);
  std::memcpy(worker.scratch(), &totals.divisor, sizeof totals.divisor);
  worker.meet();
  gather_gradients(op, blueprint, worker);
  if (!op.updates) return;
  worker.meet();
  if (op.inspect.clock != nullptr) {
    run(op.inspect, worker);
    worker.meet();
  }
  run(op.update, worker);
}

void run(const FusedInference& op, const Worker& worker) {
  const Chain& chain = op.batch.chain;
  const Blueprint blueprint = blueprint_for(op.batch, false, worker.count());
  tiles::Network network = network_for(op.batch, blueprint, worker);
  const bool softmax = op.probabilities && chain.loss.kind == LossKind::cross_entropy;
  Totals totals;
  for_own_tiles(op.batch, blueprint, worker, [&](const tiles::Slot& slot, Index first_row) {
    if (op.batch.totals != nullptr) return totals.add(network.score(slot));
    tiles::write_results({network.forward(slot), chain.outputs(), op.unscaling,
                          op.probabilities && !softmax, softmax, slot.rows,
                          static_cast<float*>(op.result.data) + first_row * chain.outputs()});
  });
  if (op.batch.totals != nullptr) op.batch.totals[worker.index()].add(totals);
}

}  // namespace lamina::cpu
