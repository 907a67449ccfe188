#include "backend/cpu/stretch.h"

#include <algorithm>

#include "backend/cpu/kernels.h"

namespace lamina::cpu {
namespace {

/// Calls `use(flat, packed)` with both offsets of each parameter.
template <class Use>
void for_parameters(const Chain& chain, const tiles::Blueprint& packing, bool frozen_too, Use use) {
  for (int i = 0; i < chain.depth; ++i) {
    const Link& link = chain.links[i];
    const tiles::Place& packed = packing.parts[i].packed;
    for (Index row = 0; (link.trains || frozen_too) && row < link.outputs; ++row) {
      for (Index col = 0; col < link.inputs; ++col)
        use(link.weight + row * link.stride + col, packed.weight + row * packed.stride + col);
      if (link.bias != Link::no_bias) use(link.bias + row, packed.bias + row * packed.bias_step);
    }
  }
}

}  // namespace

Stretch::Needs::Reading::Reading(const Chain& chain, const Pass& batches, bool training)
    : pass(batches),
      blueprint(chain, pass.batch_rows, training),
      tiles_per_batch(ceil_div(pass.batch_rows, blueprint.tile_rows)) {
  constexpr Index most_kept_floats = Index{1} << 18;
  const Index tiles = pass.batches * tiles_per_batch;
  keeps_tiles = pass.shuffle.is_identity() && tiles * blueprint.slot_size <= most_kept_floats;
  if (keeps_tiles) slots = tiles;
}

Stretch::Needs::Needs(const Resident& model)
    : train(model.chain, model.course.pass, true),
      validation(model.chain, {std::max<Index>(model.validation.count, 1)}, false),
      floats(3 * train.blueprint.packed_size + train.floats() + validation.floats()) {}

Stretch::Reader::Reader(const Resident& model, const Selection& rows, const Needs::Reading& needs,
                        const tiles::Blueprint& packing, const float* parameters, float* memory)
    : reading(needs),
      network(model.chain, needs.blueprint, parameters, &packing, memory),
      feed(model.chain, needs.blueprint, rows, memory + needs.blueprint.working_size, needs.slots) {
  for (Index batch = 0; needs.keeps_tiles && batch < needs.pass.batches; ++batch) {
    const Index first = batch * needs.pass.batch_rows;
    Index slot = batch * needs.tiles_per_batch;
    for_runs({first, first + needs.pass.rows_in(batch)}, needs.blueprint.tile_rows,
             [&](Range positions) { feed.load(positions, slot++); });
  }
}

template <class Use>
void Stretch::Reader::for_tiles(Index batch, Use use) {
  const Index first = batch * reading.pass.batch_rows;
  Index slot = batch * reading.tiles_per_batch;
  for_runs({first, first + reading.pass.rows_in(batch)}, reading.blueprint.tile_rows,
           [&](Range positions) {
             use(reading.keeps_tiles ? feed.slot(slot++, positions.size()) : feed.load(positions),
                 positions.begin - first);
           });
}

Stretch::Stretch(const Resident& model, const Needs& needs, float* memory)
    : model_(model),
      packing_(needs.train.blueprint),
      standing_(*model.standing),
      clock_(*model.clock),
      update_{.rule = model.rule,
              .size = packing_.trained_size,
              .parameters = memory,
              .first = model.first ? memory + packing_.packed_size : nullptr,
              .second = model.second ? memory + 2 * packing_.packed_size : nullptr,
              .clock = &clock_,
              .cursor = &unused_cursor_},
      train_(model, model.train, needs.train, packing_, memory, memory + 3 * packing_.packed_size) {
  if (model.course.validates) {
    validation_.emplace(model, model.validation, needs.validation, packing_, memory,
                        memory + 3 * packing_.packed_size + needs.train.floats());
  }
  std::fill_n(memory, 3 * packing_.packed_size, 0.0f);
  pack(model.chain.parameters, update_.parameters, true);
  pack(model.first, update_.first, false);
  pack(model.second, update_.second, false);
  train_.feed.set_shuffle(standing_.course.pass.shuffle);
}

void Stretch::pack(const float* flat, float* packed, bool frozen_too) const {
  if (flat == nullptr) return;
  for_parameters(model_.chain, packing_, frozen_too,
                 [&](Index from, Index to) { packed[to] = flat[from]; });
}

void Stretch::unpack(const float* packed, float* flat) const {
  if (flat == nullptr) return;
  for_parameters(model_.chain, packing_, false,
                 [&](Index to, Index from) { flat[to] = packed[from]; });
}

void Stretch::run(const Stopwatch& since_stretch_began) {
  // In multiply-adds: reading the time costs about a thousandth of this.
  constexpr Index work_between_looks = 1'000'000;
  const Pass& pass = train_.reading.pass;
  const Index row_work = tiles::row_work(model_.chain, true);
  Index work = 0;
  for (standing_.records = 0;
       !standing_.course.is_over && standing_.records < model_.most_records;) {
    step();
    work += (pass.batch_rows + 16) * row_work;
    if (++standing_.batch == pass.batches) {
      end_epoch();
      work += model_.validation.count * row_work / 2;
    }
    if (work < work_between_looks) continue;
    work = 0;
    if (since_stretch_began.seconds() > stretch_seconds) break;
  }
  unpack(update_.parameters, model_.chain.parameters);
  unpack(update_.first, model_.first);
  unpack(update_.second, model_.second);
  unpack(update_.gradients, model_.gradients);
  *model_.clock = clock_;
  *model_.standing = standing_;
}

void Stretch::step() {
  Totals totals;
  train_.for_tiles(standing_.batch, [&](const tiles::Slot& slot, Index first_row) {
    totals.add(train_.network.train(slot, first_row, clock_.step));
  });
  standing_.totals.add(totals);
  update_.gradients = train_.network.take_gradient(tiles::mean_factor(totals.divisor));

  float scratch[vector_padding];
  const Worker alone(scratch);
  if (model_.clip_norm > 0)
    cpu::run(InspectGradients{update_.gradients, update_.size, model_.clip_norm, &clock_}, alone);
  cpu::run(update_, alone);
}

void Stretch::end_epoch() {
  EpochRecord record = {standing_.totals, {}, rate_at(clock_.plan, clock_.step - 1)};
  if (validation_) {
    validation_->for_tiles(0, [&](const tiles::Slot& slot, Index) {
      record.validation.add(validation_->network.score(slot));
    });
  }
  model_.records[standing_.records++] = record;

  Course& course = standing_.course;
  if (course.end_epoch(record.train, record.validation, clock_.plan)) clock_.follow_plan();
  if (course.is_at_best()) unpack(update_.parameters, model_.best);
  train_.feed.set_shuffle(course.pass.shuffle);
  standing_.batch = 0;
  standing_.totals = {};
}

}  // namespace lamina::cpu
