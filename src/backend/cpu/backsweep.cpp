#include "backend/cpu/backsweep.h"

#include <algorithm>

#include "backend/cpu/gemm.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/tiles/kernels.h"

namespace lamina::cpu {
namespace {

using tiles::Ending;

// With more rows, products that pack their operands and skip zeros win.
constexpr Index most_rows = 48;
// With fewer weights there is no memory traffic to spare.
constexpr Index fewest_weights = 4096;

// Weights go through in strips of at least this many rows, and floats.
constexpr Index fewest_strip_rows = 12;
constexpr Index fewest_strip_floats = 2048;

float* floats_of(const View& view) { return static_cast<float*>(view.data); }

bool is_in_backward_pass(const Op& op) {
  return std::holds_alternative<Gemm>(op) || std::holds_alternative<Pointwise>(op) ||
         std::holds_alternative<PointwiseGradient>(op) || std::holds_alternative<NormGradient>(op);
}

}  // namespace

std::optional<Backsweep> Backsweep::at_start_of(std::span<const Op> ops, int threads) {
  const auto* gradient = std::get_if<Gemm>(&ops.front());
  const auto* update = std::get_if<Update>(&ops.back());
  if (gradient == nullptr || update == nullptr || !gradient->transpose_a ||
      gradient->precision != Precision::fp32 ||
      !std::all_of(ops.begin(), ops.end() - 1, is_in_backward_pass))
    return std::nullopt;
  const View& dw = gradient->c;
  if (gradient->depth() > most_rows || dw.rows < dots_grain * threads ||
      dw.reach % tiles::lane_count() != 0 || dw.rows * dw.cols < fewest_weights)
    return std::nullopt;

  Backsweep sweep(*gradient, *update);
  const auto* next = std::get_if<Gemm>(&ops[1]);
  if (next != nullptr && next->b.data == update->parameters + sweep.offset_) sweep.dx_ = next->c;
  return sweep;
}

Backsweep::Backsweep(const Gemm& weight_gradient, const Update& update)
    : dy_(weight_gradient.a),
      x_(weight_gradient.b),
      dw_(weight_gradient.c),
      update_(update),
      offset_(floats_of(dw_) - update.gradients),
      strip_rows_(round_up(ceil_div(fewest_strip_floats, dw_.stride), fewest_strip_rows)) {}

void Backsweep::run(const Worker& worker, bool keeps_gradient) const {
  copy_inputs(worker.scratch());
  // As the forward product shares them out, so that a worker's weights stay in its own cache.
  const Range mine = worker.share(dw_.rows, dots_grain);
  for_runs(mine, strip_rows_, [&](Range units) {
    if (dx_) add_to_input_gradient(units, units.begin == mine.begin, worker.scratch());
    update(units, keeps_gradient, worker.scratch());
  });
  if (!dx_) return;
  worker.meet();
  sum_input_gradients(worker);
}

// With zeros for padding, as the gradient must have.
void Backsweep::copy_inputs(float* scratch) const {
  for (Index row = 0; row < x_.rows; ++row) {
    float* const to = scratch + row * dw_.stride;
    std::copy_n(floats_of(x_) + row * x_.stride, x_.cols, to);
    std::fill(to + x_.cols, to + dw_.stride, 0.0f);
  }
}

void Backsweep::add_to_input_gradient(Range units, bool is_first, float* scratch) const {
  tiles::bind(
      tiles::Product{.a = {floats_of(dy_) + units.begin, dy_.stride, 1},
                     .b = {update_.parameters + offset_ + units.begin * dw_.stride, dw_.stride},
                     .c = {scratch + input_gradient_start(), dw_.stride},
                     .lines = x_.rows,
                     .depth = units.size(),
                     .length = dw_.stride,
                     .ending = is_first ? Ending::store : Ending::add})();
}

void Backsweep::update(Range units, bool keeps_gradient, float* scratch) const {
  const Range run = {units.begin * dw_.stride, units.end * dw_.stride};
  float* const gradient = keeps_gradient ? floats_of(dw_) + run.begin : scratch + strip_start();
  tiles::bind(tiles::Product{.a = {floats_of(dy_) + units.begin, 1, dy_.stride},
                             .b = {scratch, dw_.stride},
                             .c = {gradient, dw_.stride},
                             .lines = units.size(),
                             .depth = x_.rows,
                             .length = dw_.stride})();
  update_run(update_, {offset_ + run.begin, offset_ + run.end}, gradient);
}

void Backsweep::sum_input_gradients(const Worker& worker) const {
  const Range rows = worker.share(dx_.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    worker.sum_scratches(input_gradient_start() + row * dw_.stride,
                         {floats_of(dx_) + row * dx_.stride, static_cast<std::size_t>(dx_.cols)});
  }
}

RestOfUpdate::RestOfUpdate(const Update& update, std::vector<Range> swept) : update_(update) {
  std::ranges::sort(swept, {}, &Range::begin);
  Index begin = 0;
  for (const Range done : swept) {
    rest_.push_back({begin, done.begin});
    begin = done.end;
  }
  rest_.push_back({begin, update.size});
}

void RestOfUpdate::run(const Worker& worker) const {
  for (const Range range : rest_) {
    const Range share = worker.share(range.size(), vector_padding);
    const Range mine = {range.begin + share.begin, range.begin + share.end};
    update_run(update_, mine, update_.gradients + mine.begin);
  }
  worker.meet();
  if (worker.index() == 0) update_.advance();
}

}  // namespace lamina::cpu
