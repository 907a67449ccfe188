#include "backend/cpu/tiles/network.h"

#include <algorithm>
#include <utility>

#include "plan/ops.h"

namespace lamina::cpu::tiles {

Network::Network(const Chain& chain, const Blueprint& blueprint, const float* parameters,
                 const Blueprint* packing, float* memory)
    : chain_(chain), blueprint_(blueprint), memory_(memory) {
  for (int i = 0; i < chain.depth; ++i) {
    prepare_forward(i, packing ? packing->parts[i].packed : Place::of(chain.links[i]), parameters);
    if (blueprint.trains && i >= chain.first_trained) prepare_backward(i);
  }
  const Activations& last = calls_[chain.depth - 1].activations;
  scoring_ = bind(
      Scoring{chain.loss, chain.loss_columns, last.x, last.units, last.slopes, blueprint.trains});
  if (!blueprint.trains) return;
  lane_sums_ = bind(LaneSums{memory + blueprint.lane_sums, blueprint.by_lane_size, 1,
                             memory + blueprint.gradient});
  // No kernel writes the padding among the gradients.
  std::fill_n(memory + blueprint.lane_sums, blueprint.by_lane_size * blueprint.lanes, 0.0f);
  std::fill_n(memory + blueprint.gradient + blueprint.trained_size - vector_padding, vector_padding,
              0.0f);
}

void Network::prepare_forward(int index, const Place& place, const float* parameters) {
  const Link& link = chain_.links[index];
  const Blueprint::Part& part = blueprint_.parts[index];
  const bool drops = blueprint_.trains && link.drops;
  Calls& calls = calls_[index];
  calls.activations = bind(Activations{.x = tile(part.output),
                                       .slopes = part.slopes < 0 ? nullptr : memory_ + part.slopes,
                                       .units = link.outputs,
                                       .activation = link.activation,
                                       .dropout = drops ? &link.dropout : nullptr});
  const bool is_plain = !drops && part.slopes < 0;
  const bool ends_in_relu = is_plain && link.activation.kind == ActivationKind::relu;
  if (ends_in_relu || (is_plain && link.activation.kind == ActivationKind::identity))
    calls.activations.kernel = nullptr;
  calls.forward = bind(Product{
      .a = {parameters + place.weight, place.stride, 1},
      .bias = place.bias == Link::no_bias ? Scalars{&zero}
                                          : Scalars{parameters + place.bias, place.bias_step},
      .b = index == 0 ? Tile{nullptr, blueprint_.stride} : calls_[index - 1].forward.c,
      .c = tile(part.output),
      .lines = link.outputs,
      .depth = link.inputs,
      .ending = ends_in_relu ? Ending::relu : Ending::store});
  if (index > 0) write_extra_lines(link, part, calls.forward.b);
}

void Network::prepare_backward(int index) {
  const Link& link = chain_.links[index];
  const Blueprint::Part& part = blueprint_.parts[index];
  Calls& calls = calls_[index];
  const Tile delta = calls.forward.c;
  const auto lane_sums = [&](Index parameter) {
    return memory_ + blueprint_.lane_sums + parameter * blueprint_.lanes;
  };
  if (part.sums_by_lane) {
    calls.dots =
        bind(Dots{delta, link.outputs, {}, part.packed.stride, lane_sums(part.packed.weight)});
  } else if (link.trains) {
    if (part.bias_by_lane)
      calls.dots = bind(Dots{delta, link.outputs, {}, 1, lane_sums(part.packed.bias)});
    const Index width = part.packed.stride;
    const Tile rows = {memory_ + blueprint_.transposed,
                       width % 32 == 0 ? width + vector_padding : width};
    calls.transposition = {{}, width, 0, rows};
    Product gradient = {.a = {delta.data, delta.stride, 1},
                        .b = rows,
                        .c = {memory_ + blueprint_.gradient + part.packed.weight, width},
                        .lines = link.outputs,
                        .length = width};
    calls.first_gradient = bind(gradient);
    gradient.ending = Ending::add;
    calls.further_gradient = bind(gradient);
  }
  if (index == chain_.first_trained) return;

  const Calls& before = calls_[index - 1];
  Ending ending = before.forward.ending == Ending::relu ? Ending::where_positive : Ending::store;
  if (before.activations.slopes != nullptr) ending = Ending::times_gate;
  calls.backward = bind(Product{.a = {calls.forward.a.data, 1, calls.forward.a.line_step},
                                .b = delta,
                                .c = before.forward.c,
                                .gate = before.activations.slopes,
                                .lines = link.inputs,
                                .depth = link.outputs,
                                .ending = ending});
}

Tile Network::forward(const Slot& slot, Index first_row, Index step) {
  length_ = (slot.rows + blueprint_.lanes - 1) & -blueprint_.lanes;
  calls_[0].forward.b.data = slot.features;
  for (Calls& calls : std::span(calls_).first(chain_.depth)) {
    calls.forward.length = length_;
    calls.forward();
    if (calls.activations.kernel == nullptr) continue;
    calls.activations.length = length_;
    calls.activations.step = step;
    calls.activations.first_row = first_row;
    calls.activations();
  }
  return scoring_.outputs;
}

Totals Network::take_loss(const Slot& slot) {
  scoring_.targets = slot.targets;
  scoring_.weights = slot.weights;
  scoring_.length = length_;
  return scoring_();
}

Totals Network::score(const Slot& slot) {
  forward(slot);
  return take_loss(slot);
}

Totals Network::train(const Slot& slot, Index first_row, Index step) {
  // Sums are taken in groups, so that rounding errors do not grow with the batch.
  constexpr Index tiles_in_group = 256;
  if (tiles_ == tiles_in_group) set_gradient_aside();
  forward(slot, first_row, step);
  const Totals totals = take_loss(slot);
  for (int i = chain_.depth - 1; i >= chain_.first_trained; --i) {
    Calls& calls = calls_[i];
    add_to_gradient(calls, slot.rows);
    calls.backward.length = length_;
    if (i > chain_.first_trained) calls.backward();
  }
  ++tiles_;
  return totals;
}

void Network::add_to_gradient(Calls& calls, Index rows) const {
  const Tile input = calls.forward.b;
  const bool as_matrix = calls.first_gradient.kernel != nullptr;
  if (as_matrix) {
    calls.transposition.from = input;
    calls.transposition.rows = length_;
    transpose(calls.transposition);
    Bound<Product>& gradient = tiles_ > 0 ? calls.further_gradient : calls.first_gradient;
    gradient.depth = rows;
    gradient();
  }
  if (calls.dots.kernel == nullptr) return;
  calls.dots.right = {as_matrix ? input.line(calls.forward.depth) : input.data, input.stride};
  calls.dots.length = length_;
  calls.dots.adds = tiles_ > 0;
  calls.dots();
}

void Network::set_gradient_aside() {
  std::copy_n(take_gradient(1), blueprint_.trained_size, memory_ + blueprint_.earlier_gradient);
  has_earlier_ = true;
}

float* Network::take_gradient(float factor) {
  float* const gradient = memory_ + blueprint_.gradient;
  const Index size = blueprint_.trained_size;
  const bool has_earlier = std::exchange(has_earlier_, false);
  if (std::exchange(tiles_, 0) == 0) {
    std::fill_n(gradient, size, 0.0f);
    return gradient;
  }
  lane_sums_.factor = factor;
  lane_sums_();
  for (Index i = blueprint_.by_lane_size; factor != 1 && i < size; ++i) gradient[i] *= factor;
  const float* earlier = memory_ + blueprint_.earlier_gradient;
  for (Index i = 0; has_earlier && i < size; ++i) gradient[i] += factor * earlier[i];
  return gradient;
}

}  // namespace lamina::cpu::tiles
