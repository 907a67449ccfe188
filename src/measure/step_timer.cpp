#include "measure/step_timer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/backends.h"
#include "base/fail.h"
#include "model/model_state.h"
#include "plan/cost.h"
#include "train/itinerary.h"

namespace lamina {
namespace {

// Enough that batches come from main memory, as those of a real data set do.
constexpr Index data_bytes = Index{128} << 20;
constexpr Index most_batches = 128;
constexpr Index many_repeats = 1000;

}  // namespace

StepTimer::StepTimer(const Model& model, const BenchmarkOptions& options)
    : batch_rows_(options.batch_size), layered_parts_(options.path != Path::fused) {
  ModelState& state = *ModelState::of(model);
  const Job job = {state.graph,       options.loss, options.optimizer, options.precision, 0,
                   options.clip_norm, {},           options.path};
  validate(job);
  require(job.path != Path::resident,
          "a benchmark times single steps, and the resident path runs only whole fits");
  require(batch_rows_ >= 1 && batch_rows_ <= max_rows, "a batch cannot have {} rows", batch_rows_);
  batches_of(job.graph, batch_rows_, batch_rows_);
  const Index row_bytes = (job.graph.inputs() + job.target_columns()) * Index{sizeof(float)};
  batches_ = std::clamp<Index>(data_bytes / (batch_rows_ * row_bytes), 1, most_batches);

  OpenExecutor opened = open_executor(options.device, options.precision, {INFINITY});
  placement_ = std::move(opened.placement);
  engine_ = std::make_unique<PlannedEngine>(job, std::move(opened.executor));
  const Route route = engine_->route({Task::train, batch_rows_});
  placement_.path = route.path;
  placement_.path_reason = route.reason;
  engine_->set_weights(state.weights());
  engine_->set_rate({}, 0);  // At rate 0 an update costs the same, and nothing can diverge.

  const bool has_labels = std::holds_alternative<CrossEntropy>(job.loss);
  data_ = {random_rows(job.graph.inputs()),
           has_labels ? labels(job.graph.outputs()) : random_rows(job.graph.outputs())};
  engine_->train(data_, {batch_rows_}, nullptr);
  require(std::isfinite(engine_->take_totals().loss),
          "this model's loss is not finite on random data");
}

MatrixView StepTimer::random_rows(Index cols) {
  Executor& executor = engine_->executor();
  const Index rows = batches_ * batch_rows_;
  auto* values = static_cast<float*>(
      storage_.emplace_back(executor.allocate(rows * cols * Index{sizeof(float)})).get());
  executor.fill_random(values, rows * cols);
  return {values, rows, cols, cols, executor.capabilities().memory};
}

MatrixView StepTimer::labels(Index classes) {
  const MatrixView column = random_rows(1);
  std::vector<float> values(column.rows);
  for (Index row = 0; row < column.rows; ++row) values[row] = static_cast<float>(row % classes);
  engine_->executor().write(storage_.back().get(), values.data(),
                            column.rows * Index{sizeof(float)});
  return column;
}

StepTimer::Subject StepTimer::training_step() {
  const Cost cost = cost_of(engine_->program({Task::train, batch_rows_}).ops);
  return {{"training step", 0, cost.flops, cost.bytes}, [this](Index steps) {
            return engine_->executor().time([&] {
              for (Index done = 0; done < steps; done += batches_) {
                const Pass pass = {batch_rows_, std::min(batches_, steps - done), batch_rows_,
                                   Shuffle(data_.rows(), 0, ++epochs_)};
                engine_->train(data_, pass, nullptr);
              }
            });
          }};
}

StepTimer::Subject StepTimer::inference_step() {
  return repeating("inference step", engine_->program({Task::outputs, batch_rows_}).ops,
                   many_repeats);
}

std::vector<std::string> StepTimer::part_names(Task task) {
  return engine_->program({task, batch_rows_, false, layered_parts_}).labels;
}

StepTimer::Subject StepTimer::part(std::size_t index, Task task) {
  const Program& program = engine_->program({task, batch_rows_, false, layered_parts_});
  if (std::holds_alternative<FusedStep>(program.ops.at(index))) {
    Subject whole = training_step();
    whole.cost.name = "fused step";
    return whole;
  }
  const std::span<const Op> ops = program.ops;
  // Buffers are shared, and an op that repeats in place spoils them. The ops before it refill them.
  if (index > 0) repeating({}, ops.first(index), 1).seconds_for(1);
  return repeating(program.labels.at(index), ops.subspan(index, 1), many_repeats);
}

StepTimer::Subject StepTimer::repeating(std::string name, std::span<const Op> ops, Index repeats) {
  engine_->point_at(data_);
  const std::shared_ptr<Routine> routine = engine_->executor().compile(ops, repeats);
  const Cost cost = cost_of(ops);
  return {{std::move(name), 0, cost.flops, cost.bytes}, [this, routine](Index times) {
            return engine_->executor().time([&] { routine->run(times); });
          }};
}

}  // namespace lamina
