#include "backend/cpu/small_batches.h"

#include <algorithm>

#include "backend/cpu/cpu_executor.h"
#include "backend/cpu/denormals.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/tiles/kernels.h"
#include "base/overloaded.h"
#include "plan/arena.h"

namespace lamina::cpu {
namespace {

constexpr Index stack_floats = 8192;
constexpr Index most_products = Index{1} << 21;  // About 50 µs of one thread's work.
constexpr Index panel_cols = 128;

/// Wᵀ, in dense panels of at most `panel_cols` columns.
std::shared_ptr<void> transposed_panels(const View& weights, Storage& storage) {
  const Index width = round_up(weights.rows, vector_padding);
  std::shared_ptr<void> block = storage.allocate(width * weights.cols * size_of(Element::f32));
  for (Index out = 0; out < weights.rows; ++out) {
    const Index first = out / panel_cols * panel_cols;
    const Index stride = std::min(panel_cols, width - first);
    float* to = static_cast<float*>(block.get()) + first * weights.cols + out - first;
    const float* from = static_cast<const float*>(weights.data) + out * weights.stride;
    for (Index k = 0; k < weights.cols; ++k) to[k * stride] = from[k];
  }
  return block;
}

void multiply_by_panels(const View& x, float* panels, const View& y) {
  for_runs({0, round_up(y.cols, vector_padding)}, panel_cols, [&](Range cols) {
    tiles::bind(tiles::Product{.a = {static_cast<float*>(x.data), x.stride, 1},
                               .b = {panels + cols.begin * x.cols, cols.size()},
                               .c = {static_cast<float*>(y.data) + cols.begin, y.stride},
                               .lines = x.rows,
                               .depth = x.cols,
                               .length = cols.size()})();
  });
}

/// Moves the temporaries of an op that was planned with no arena.
struct Relocation {
  std::byte* arena;
  Index rows;

  template <class T>
  void move(T*& address) const {
    const auto offset = reinterpret_cast<std::intptr_t>(address) - Arena::alignment;
    address = reinterpret_cast<T*>(arena + offset);
  }

  View operator()(View view) const {
    if (!view) return view;
    move(view.data);
    view.rows = rows;
    return view;
  }
};

}  // namespace

bool SmallBatches::suit(const Graph& graph) { return graph.parameter_count() <= most_products; }

SmallBatches::SmallBatches(const Job& job, const Weights& weights, const Scaling& features,
                           const Scaling& targets)
    : job_(job),
      storage_(make_executor(1)),
      state_(job, *storage_, storage_->target(job.precision), 0) {
  constexpr Index most_at_once = 48;
  constexpr Index products_per_op = 128;  // What a row costs in any op, however narrow.
  state_.set_weights(weights);
  state_.set_scaling(features, targets);

  // Softmax wants two rows of scratch.
  const Index scratch = 2 * round_up(job.graph.outputs(), vector_padding);
  const Index room = (stack_floats - scratch) * size_of(Element::f32);
  for (Index rows = most_at_once; rows > 0 && rows_at_once_ == 0; rows /= 2) {
    outputs_ = plan_for(Task::outputs, rows);
    if (outputs_.arena_bytes <= room) rows_at_once_ = rows;
  }
  if (rows_at_once_ == 0) {
    most_rows_ = -1;
    return;
  }
  probabilities_ = plan_for(Task::probabilities, rows_at_once_);
  for (const Op& op : outputs_.ops) {
    if (const auto* gemm = std::get_if<Gemm>(&op))
      panels_.push_back(transposed_panels(gemm->b, *storage_));
  }
  // A few rows cost little more than one, as all wait for the same weights.
  const Index per_row = job.graph.parameter_count() + products_per_op * std::ssize(outputs_.ops);
  most_rows_ = std::max(most_products / per_row, std::min<Index>(rows_at_once_, 4));
}

Program SmallBatches::plan_for(Task task, Index rows) const {
  return plan(job_, state_.target(), state_.layout(), state_.addresses(), {task, rows}, nullptr);
}

void SmallBatches::run(MatrixView features, Task task, float* outputs) const {
  [[maybe_unused]] const FlushDenormals flush;
  const Program& program = task == Task::outputs ? outputs_ : probabilities_;
  alignas(64) float stack[stack_floats];
  const Worker worker({stack + program.arena_bytes / size_of(Element::f32), std::end(stack)});

  for_runs({0, features.rows}, rows_at_once_, [&](Range rows) {
    const Relocation here = {reinterpret_cast<std::byte*>(stack), rows.size()};
    const Index cols = program.result.cols;
    const View result = {outputs + rows.begin * cols, rows.size(), cols};
    auto panels = panels_.begin();
    const auto run_op = Overloaded{
        [&](const Gather& op) {
          const Cursor cursor = {{features.data, features.stride}, {}, {}, {}, rows.begin};
          cpu::run(Gather{&cursor, here(op.features), op.feature_scaling}, worker);
        },
        [&](const Gemm& op) {
          multiply_by_panels(here(op.a), static_cast<float*>((panels++)->get()), here(op.c));
        },
        [&]<class Kernel>(const Kernel& planned) {
          // Each other op of inference goes from x to y.
          if constexpr (requires { planned.y; }) {
            constexpr bool is_last =
                std::is_same_v<Kernel, Emit> || std::is_same_v<Kernel, Softmax>;
            Kernel op = planned;
            op.x = here(op.x);
            op.y = is_last ? result : here(op.y);
            if constexpr (requires { op.skip; }) op.skip = here(op.skip);
            if constexpr (requires { op.found; }) {
              here.move(op.found.mean);
              here.move(op.found.inverse);
            }
            cpu::run(op, worker);
          }
        }};
    for (const Op& op : program.ops) std::visit(run_op, op);
  });
}

}  // namespace lamina::cpu
