#include "backend/cpu/tiles/blueprint.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "backend/cpu/tiles/kernels.h"
#include "plan/ops.h"

namespace lamina::cpu::tiles {
namespace {

Index take(Index& size, Index count) { return std::exchange(size, size + count); }

bool has_bias(const Link& link) { return link.bias != Link::no_bias; }

Index columns_of(const Link& link) { return link.inputs + (has_bias(link) ? 1 : 0); }

/// By estimates of each way's cost in a step, in multiply-adds of a vector.
bool is_cheaper_by_lane(const Link& link, Index rows, Index lanes) {
  const Index sums = link.outputs * columns_of(link);
  const bool fits_cache = sums * lanes <= 4096;
  const Index by_lane = sums * (ceil_div(rows, lanes) * (fits_cache ? 5 : 8) / 4 + 4);
  const Index vectors = ceil_div(link.inputs, lanes);
  const Index as_matrix = rows * (link.outputs * vectors * (vectors == 1 ? 14 : 9) / 8 +
                                  4 * vectors + Index{2} * link.outputs / lanes);
  return by_lane <= as_matrix;
}

bool keeps_slopes(const Link& link, bool is_last) {
  const ActivationKind kind = link.activation.kind;
  return link.drops ||
         (kind != ActivationKind::identity && (kind != ActivationKind::relu || is_last));
}

/// As many as keep a tile well within the second-level cache. Smaller ones would stay in the first,
/// but lose more at the start of each kernel.
Index rows_per_tile(Index lines, Index batch_rows, Index lanes) {
  constexpr Index cache_floats = 32768;
  const Index grain = 4 * lanes;
  const Index most = std::clamp<Index>(cache_floats / lines / grain * grain, 64, Order::most);
  const Index even = round_up(ceil_div(batch_rows, ceil_div(batch_rows, most)), grain);
  return std::min(even, round_up(batch_rows, lanes));
}

}  // namespace

Blueprint::Blueprint(const Chain& chain, Index batch_rows, bool training)
    : trains(training), lanes(lane_count()) {
  pack(chain, batch_rows);
  const Index lines = lay_out_values(chain);
  const Index slot_lines = parts[0].input_lines + chain.target_columns() + 1;
  tile_rows = rows_per_tile(lines + slot_lines, batch_rows, lanes);
  // Lines that are an odd number of cache lines apart fall in all the cache's sets.
  stride = tile_rows < 64 ? tile_rows : round_up(tile_rows, vector_padding) | vector_padding;
  slot_size = round_up(slot_lines * stride, vector_padding);

  Index widest_transposed = 0;
  for (int i = 0; i < chain.depth; ++i) {
    parts[i].output *= stride;
    parts[i].slopes *= stride;
    if (trains && chain.links[i].trains && !parts[i].sums_by_lane)
      widest_transposed = std::max(widest_transposed, parts[i].packed.stride + vector_padding);
  }
  working_size = round_up(lines * stride, vector_padding);
  if (!trains) return;
  transposed = take(working_size, round_up(tile_rows * widest_transposed, vector_padding));
  lane_sums = take(working_size, by_lane_size * lanes);
  gradient = take(working_size, trained_size);
  earlier_gradient = take(working_size, trained_size);
}

void Blueprint::pack(const Chain& chain, Index batch_rows) {
  const auto place = [&](int i, Index row_stride) {
    const Link& link = chain.links[i];
    Place& packed = parts[i].packed;
    packed.stride = row_stride;
    packed.weight = take(packed_size, link.outputs * row_stride);
    if (!has_bias(link) || parts[i].bias_by_lane) return;
    packed.bias = packed.weight + link.inputs;
    packed.bias_step = row_stride;
  };
  for (int i = 0; i < chain.depth; ++i) {
    const Link& link = chain.links[i];
    Part& part = parts[i];
    part.input_lines = link.inputs + (trains ? 1 : 0);
    if (!trains || !link.trains) continue;
    part.sums_by_lane = is_cheaper_by_lane(link, batch_rows, lanes);
    part.bias_by_lane = !part.sums_by_lane && has_bias(link) && link.inputs % lanes == 0;
    if (part.sums_by_lane) place(i, columns_of(link));
    if (part.bias_by_lane) part.packed.bias = take(packed_size, link.outputs);
  }
  by_lane_size = packed_size = round_up(packed_size, vector_padding);
  for (int i = 0; trains && i < chain.depth; ++i) {
    if (!chain.links[i].trains || parts[i].sums_by_lane) continue;
    place(i, round_up(chain.links[i].inputs, lanes));
    parts[i].input_lines = std::max(parts[i].input_lines, parts[i].packed.stride);
  }
  trained_size = packed_size = round_up(packed_size, vector_padding);
  for (int i = 0; trains && i < chain.depth; ++i) {
    if (!chain.links[i].trains) place(i, columns_of(chain.links[i]));
  }
  packed_size = round_up(packed_size, vector_padding);
}

Index Blueprint::lay_out_values(const Chain& chain) {
  if (!trains) {
    // Each link reads one of two buffers and writes the other.
    Index widest[2] = {};
    for (int i = 0; i < chain.depth; ++i)
      widest[i % 2] = std::max<Index>(widest[i % 2], chain.links[i].outputs);
    for (int i = 0; i < chain.depth; ++i) parts[i].output = i % 2 * widest[0];
    return widest[0] + widest[1];
  }
  Index lines = 0;
  for (int i = 0; i < chain.depth; ++i) {
    const Link& link = chain.links[i];
    const bool is_last = i + 1 == chain.depth;
    parts[i].output = take(lines, is_last ? link.outputs : parts[i + 1].input_lines);
    if (i >= chain.first_trained && keeps_slopes(link, is_last))
      parts[i].slopes = take(lines, link.outputs);
  }
  return lines;
}

Index row_work(const Chain& chain, bool training) {
  constexpr Index per_input = 8;
  constexpr Index per_unit = 16;
  Index work = chain.products(training) + per_input * chain.inputs();
  for (const Link& link : std::span(chain.links, chain.depth)) work += per_unit * link.outputs;
  return work;
}

Fitness fitness_of(const Chain& chain, Index rows, Precision precision) {
  constexpr int most_width = 1024;
  if (precision != Precision::fp32) return {"on a CPU it needs fp32"};
  int widest = chain.inputs();
  for (const Link& link : std::span(chain.links, chain.depth))
    widest = std::max(widest, link.outputs);
  if (widest > most_width)
    return {fmt::format("a layer is {} wide, and the limit is {}", widest, most_width)};
  // Past the first limit, products that skip zeros win, and past the second those that pack.
  const bool has_zeros = std::ranges::any_of(
      std::span(chain.links, chain.depth),
      [](const Link& link) { return link.activation.kind == ActivationKind::relu; });
  const Index most_weights = has_zeros ? 64'000 : 400'000;
  // With more, a pass over the whole gradient outweighs the rows' own work.
  constexpr Index most_weights_per_row = 1000;
  // With fewer rows, too many lanes idle.
  constexpr Index fewest_rows = 12;
  const bool gains = chain.products(false) <= std::min(most_weights, most_weights_per_row * rows) &&
                     rows >= fewest_rows;
  return {{}, gains ? Fitness::Gain::always : Fitness::Gain::never};
}

}  // namespace lamina::cpu::tiles
