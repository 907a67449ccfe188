#include "backend/planned/planned_engine.h"

#include <algorithm>
#include <utility>

#include "backend/planned/resident_run.h"
#include "base/host_memory.h"
#include "plan/chain_planner.h"
#include "plan/cost.h"

namespace lamina {
namespace {

// A caller whose batch size keeps changing must not grow the cache without end.
constexpr std::size_t most_programs = 32;

/// How many steps to run between ticks: about a twentieth of a second's worth on a small CPU, and
/// a round number, since the GPU replays several steps at a time.
Index steps_between_ticks(const Program& program) {
  const Cost cost = cost_of(program.ops);
  const auto steps = static_cast<Index>(1e10 / (cost.flops + 10 * cost.bytes));
  return steps > 8 ? round_up(steps, 8) : steps + 1;
}

DeviceState state_on(Executor& executor, const Job& job) {
  const Target target = executor.target(job.precision);
  if (executor.capabilities().memory == Memory::host) {
    const Layout layout(job, target);
    // The model's own copy, the executor's, and one on its way between them.
    Index floats = 3 * layout.size();
    if (job.optimizer)
      floats += layout.trained_size() * (1 + update_rule(*job.optimizer).moments());
    require_host_memory(floats * Index{sizeof(float)},
                        "the parameters with their copies and optimizer state");
  }
  return {job, executor, target, executor.capabilities().total_slots};
}

}  // namespace

PlannedEngine::PlannedEngine(Job job, std::unique_ptr<Executor> executor)
    : job_(std::move(job)),
      executor_(std::move(executor)),
      state_(state_on(*executor_, job_)),
      feeder_(*executor_) {}

void PlannedEngine::set_scaling(const Scaling& features, const Scaling& targets) {
  programs_.clear();
  state_.set_scaling(features, targets);
}

Fitness PlannedEngine::assess_fused(const Request& request) const {
  const Op op =
      plan_fused(job_, state_.target(), state_.layout(), state_.addresses(), request, 0, nullptr)
          .ops.front();
  return request.task == Task::train ? executor_->assess(std::get<FusedStep>(op))
                                     : executor_->assess(std::get<FusedInference>(op));
}

Choice PlannedEngine::choose_fused(const Request& request) const {
  if (request.layered || request.task == Task::training_outputs) return {};
  return choose(Path::fused, job_, request.task == Task::train, Fitness::Gain::always,
                [&] { return assess_fused(request); });
}

Program PlannedEngine::plan_in(void* arena, const Request& request) const {
  if (!choose_fused(request).taken)
    return plan(job_, state_.target(), state_.layout(), state_.addresses(), request, arena);
  return plan_fused(job_, state_.target(), state_.layout(), state_.addresses(), request,
                    assess_fused(request).workspace_bytes, arena);
}

std::unique_ptr<Run> PlannedEngine::start(const Itinerary& itinerary) {
  const DataView& train = itinerary.train;
  const DataView validation = itinerary.validation.value_or(train.slice(0, 0));
  const ResidentFit work = {itinerary.course, selection_of(train, nullptr, train.rows()),
                            selection_of(validation, nullptr, validation.rows())};
  const Choice resident = choose(Path::resident, job_, true, Fitness::Gain::always, [&] {
    if (!feeder_.in_reach(train) || !feeder_.in_reach(validation)) return Fitness{no_room_for_data};
    return executor_->assess(plan_resident(job_, state_.layout(), state_.addresses(), work));
  });
  std::unique_ptr<Run> run;
  if (resident.taken) {
    set_rate(itinerary.plan, itinerary.step());
    run = std::make_unique<ResidentRun>(*executor_, state_, work, itinerary.stops_each_epoch);
    run->route = {Path::resident};
  } else {
    run = Engine::start(itinerary);
    run->route = passing_over(resident, run->route);
  }
  return run;
}

// Afterwards, all these requests can be compiled without displacing each other.
void PlannedEngine::make_room(std::initializer_list<Request> requests) {
  Index bytes = 0;
  for (const Request& request : requests) {
    if (!programs_.contains(request))
      bytes = std::max(bytes, plan_in(nullptr, request).arena_bytes);
  }
  if (bytes > 0 && programs_.size() >= most_programs) programs_.clear();
  if (bytes <= arena_bytes_) return;
  programs_.clear();
  arena_.reset();
  arena_bytes_ = 0;
  arena_ = executor_->allocate(bytes);
  arena_bytes_ = bytes;
}

PlannedEngine::Compiled& PlannedEngine::compiled(const Request& request, Index repeats) {
  if (const auto found = programs_.find(request); found != programs_.end()) return found->second;
  Program program = plan_in(arena_.get(), request);
  std::unique_ptr<Routine> routine = executor_->compile(program.ops, repeats);
  return programs_[request] = {std::move(program), std::move(routine)};
}

HeldData PlannedEngine::hold(const DataView& data, Index batch_rows) {
  const Index training = plan_in(nullptr, {Task::train, batch_rows}).arena_bytes;
  return feeder_.hold(data, std::max<Index>(training - arena_bytes_, 0));
}

void PlannedEngine::train(const DataView& data, const Pass& pass, const Tick& tick) {
  const Request usual = {Task::train, pass.batch_rows, !data.weights.empty()};
  const Request last = {Task::train, pass.last_rows, usual.weighted};
  const Index usual_batches = pass.batches - (usual == last ? 0 : 1);
  make_room({usual_batches > 0 ? usual : last, last});
  const Compiled& usual_step = compiled(usual_batches > 0 ? usual : last, usual_batches);
  const Compiled& last_step = compiled(last, 1);
  const Index batches_per_feed = feeder_.prepare(data, pass);
  const Index stride = steps_between_ticks(usual_step.program);

  for (Index batch = 0; batch < pass.batches;) {
    const Index fed = std::min(batch + batches_per_feed, pass.batches);
    const Index rows = (fed - batch - 1) * pass.batch_rows + pass.rows_in(fed - 1);
    state_.set_cursor(feeder_.feed(data, pass.shuffle, batch * pass.batch_rows, rows));
    while (batch < fed) {
      const bool is_usual = batch < usual_batches;
      const Index steps = is_usual ? std::min({stride, fed - batch, usual_batches - batch}) : 1;
      (is_usual ? usual_step : last_step).routine->run(steps);
      batch += steps;
      if (tick) tick(batch);
    }
  }
}

Index PlannedEngine::inference_rows() const {
  const Index bytes = std::min(executor_->capabilities().inference_bytes,
                               std::max(arena_bytes_, executor_->free_bytes() / 4) / 4);
  // Fewer rows than this would spend their time rereading the weights.
  return round_up(std::clamp<Index>(bytes / (job_.graph.widest() * 4), 256, 65536), 64);
}

void PlannedEngine::infer(const DataView& data, Task task,
                          const std::function<void(Index, const View&)>& done) {
  if (inference_rows_ == 0) inference_rows_ = inference_rows();
  const Index most = task == Task::training_outputs ? data.rows() : inference_rows_;
  for (Index first = 0; first < data.rows(); first += most) {
    const Request request = {task, std::min(most, data.rows() - first), !data.weights.empty()};
    make_room({request});
    const Compiled& step = compiled(request, 1);
    feeder_.prepare(data, {request.rows});
    state_.set_cursor(feeder_.feed(data, {}, first, request.rows));
    step.routine->run(1);
    if (done) done(first, step.program.result);
  }
}

Totals PlannedEngine::score(const DataView& data) {
  infer(data, Task::score, nullptr);
  return state_.take(state_.addresses().scoring_totals);
}

// A fused batch needs no more memory for having more rows, so on the host it can take them all, and
// write where the caller wants them.
bool PlannedEngine::predict_in_place(MatrixView features, Task task, float* outputs) {
  constexpr Index rows_that_repay_planning = 2048;
  const Request request = {task, features.rows};
  if (executor_->capabilities().memory != Memory::host || request.rows < rows_that_repay_planning ||
      !choose_fused(request).taken)
    return false;
  Program program = plan_in(nullptr, request);
  std::get<FusedInference>(program.ops.front()).result.data = outputs;
  point_at({features});
  executor_->compile(program.ops, 1)->run(1);
  return true;
}

void PlannedEngine::predict(MatrixView features, Task task, float* outputs) {
  if (predict_in_place(features, task, outputs)) return;
  infer({features}, task, [&](Index first, const View& result) {
    executor_->read(outputs + first * result.cols, result.data, result.bytes());
  });
}

}  // namespace lamina
