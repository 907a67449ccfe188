#include "backend/planned/planned_engine.h"

#include <algorithm>
#include <utility>

#include "backend/interconnects.h"
#include "backend/planned/resident_run.h"
#include "backend/planned/results.h"
#include "base/host_memory.h"
#include "plan/chain_planner.h"
#include "plan/cost.h"
#include "plan/step_end.h"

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

Request request_for(Task task, const DataView& batch, const Harvest& harvest) {
  return {.task = task,
          .rows = batch.rows(),
          .weighted = !batch.weights.empty(),
          .input_gradient = !harvest.input_gradient.empty(),
          .adds = harvest.adds};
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

void PlannedEngine::join(const Ranks& ranks, const Device& device) {
  // The flat gradient's layout depends on it.
  ranks.agree({{"floats in a vector", std::to_string(state_.target().lanes)}});
  programs_.clear();
  link_ = connect(ranks, device);
  ranks.together([&] { state_.join({link_.get(), ranks.own(), ranks.count()}); });
  ranks_ = ranks;
}

Fitness PlannedEngine::assess_fused(const Request& request) const {
  // The whole batch's weight is not known before the step ends.
  const bool weighs_classes =
      std::holds_alternative<CrossEntropy>(job_.loss) && state_.addresses().loss_columns != nullptr;
  if (ranks_ && request.task == Task::train && (request.weighted || weighs_classes))
    return {"its rows or classes have weights, and it is on several ranks"};
  const Op op =
      plan_fused(job_, state_.target(), state_.layout(), state_.addresses(), request, 0, nullptr)
          .ops.front();
  return request.task == Task::train ? executor_->assess(std::get<FusedStep>(op))
                                     : executor_->assess(std::get<FusedInference>(op));
}

Choice PlannedEngine::choose_fused(const Request& request) const {
  if (request.layered || request.is_part()) return {};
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
    if (ranks_) return Fitness{"it is on several ranks"};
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

PlannedEngine::Room& PlannedEngine::room_for(const Request& request) {
  return request.task == Task::forward || request.task == Task::backward ? tape_ : arena_;
}

Index PlannedEngine::room_needed(const Request& request) const {
  Index bytes = plan_in(nullptr, request).arena_bytes;
  if (request.task != Task::forward) return bytes;
  // A tape that grew for the backward pass would lose what it holds.
  for (const bool inputs : {false, true}) {
    const Request backward = {
        .task = Task::backward, .rows = request.rows, .input_gradient = inputs};
    bytes = std::max(bytes, plan_in(nullptr, backward).arena_bytes);
  }
  return bytes;
}

// Afterwards, all these requests can be compiled without displacing each other. They share a room.
void PlannedEngine::make_room(std::initializer_list<Request> requests) {
  Index bytes = 0;
  for (const Request& request : requests) {
    if (!programs_.contains(request)) bytes = std::max(bytes, room_needed(request));
  }
  if (bytes > 0 && programs_.size() >= most_programs) programs_.clear();
  Room& room = room_for(*requests.begin());
  if (bytes <= room.bytes) return;
  std::erase_if(programs_, [&](const auto& entry) { return &room_for(entry.first) == &room; });
  room = {};
  room.memory = executor_->allocate(bytes);
  room.bytes = bytes;
}

PlannedEngine::Compiled& PlannedEngine::compiled(const Request& request, Index repeats) {
  if (const auto found = programs_.find(request); found != programs_.end()) return found->second;
  Program program = plan_in(room_for(request).memory.get(), request);
  const auto ops = std::span(program.ops).first(program.ops.size() - (request.hands_over ? 1 : 0));
  std::unique_ptr<Routine> routine = ops.empty() ? nullptr : executor_->compile(ops, repeats);
  const Index steps = steps_between_ticks(program);
  return programs_[request] = {std::move(program), std::move(routine), steps};
}

HeldData PlannedEngine::hold(const DataView& data, Index batch_rows) {
  const Index training = plan_in(nullptr, {Task::train, batch_rows}).arena_bytes;
  return feeder_.hold(data, std::max<Index>(training - arena_.bytes, 0));
}

// Ranks must take the same steps between ticks, and NCCL wants them to record their graphs
// together.
Index PlannedEngine::prepare_pass(const DataView& data, const Pass& pass, const Request& first,
                                  const Request& last) {
  struct Readiness {
    Index batches_per_feed;
    bool is_compiled;
  };
  const auto [batches_per_feed, is_compiled] = ranks_.together(
      [&] {
        make_room({first, last});
        return Readiness{feeder_.prepare(data, pass),
                         programs_.contains(first) && programs_.contains(last)};
      },
      [](Readiness a, Readiness b) {
        return Readiness{std::min(a.batches_per_feed, b.batches_per_feed),
                         a.is_compiled && b.is_compiled};
      });
  if (is_compiled) return batches_per_feed;
  if (ranks_)
    std::erase_if(programs_,
                  [&](const auto& each) { return each.first == first || each.first == last; });
  for (const auto& [request, repeats] :
       {std::pair(first, pass.batches), std::pair(last, Index{1})}) {
    const Index steps = ranks_.together(
        [&] { return compiled(request, repeats).steps_between_ticks; }, std::ranges::min);
    Compiled& step = programs_.at(request);
    step.steps_between_ticks = steps;
    if (ranks_)
      ranks_.agree({{"way of launching",
                     step.routine->handicap().empty() ? "usual" : step.routine->handicap()}});
  }
  return batches_per_feed;
}

void PlannedEngine::train(const DataView& data, const Pass& pass, const Tick& tick) {
  const Request usual = {Task::train, pass.batch_rows, !data.weights.empty()};
  const Request last = {Task::train, pass.last_rows, usual.weighted};
  const Index usual_batches = pass.batches - (usual == last ? 0 : 1);
  const Index batches_per_feed = prepare_pass(data, pass, usual_batches > 0 ? usual : last, last);

  for (Index batch = 0; batch < pass.batches;) {
    const Index first = batch;
    const Index fed = std::min(batch + batches_per_feed, pass.batches);
    const Index rows = (fed - batch - 1) * pass.batch_rows + pass.rows_in(fed - 1);
    const Cursor start = feeder_.feed(data, pass.shuffle, batch * pass.batch_rows, rows);
    Index aim = -1;  // Where in each batch the cursor stands.
    while (batch < fed) {
      const bool is_usual = batch < usual_batches;
      const Request& request = is_usual ? usual : last;
      if (const Index own = share_of(request, state_.addresses()).first_row;
          std::exchange(aim, own) != own) {
        Cursor cursor = start;
        cursor.position += (batch - first) * pass.batch_rows + own;
        state_.set_cursor(cursor);
      }
      const Compiled& step = programs_.at(request);
      const Index steps =
          is_usual ? std::min({step.steps_between_ticks, fed - batch, usual_batches - batch}) : 1;
      step.routine->run(steps);
      if (link_) link_->check();
      batch += steps;
      if (tick) tick(batch);
    }
  }
}

Totals PlannedEngine::take_totals() {
  const Totals totals = state_.take(state_.addresses().training_totals);
  if (link_) link_->check();
  return totals;
}

Index PlannedEngine::inference_rows() const {
  const Index bytes = std::min(executor_->capabilities().inference_bytes,
                               std::max(arena_.bytes, executor_->free_bytes() / 4) / 4);
  // Fewer rows than this would spend their time rereading the weights.
  return round_up(std::clamp<Index>(bytes / (job_.graph.widest() * 4), 256, 65536), 64);
}

// A graph freezes its addresses, so the op that writes to the caller's device memory stays out.
void PlannedEngine::run(Request request, const DataView& batch, MatrixSpan result) {
  request.hands_over = !result.empty() && result.memory == Memory::device;
  make_room({request});
  const Compiled& step = compiled(request, 1);
  feeder_.prepare(batch, {batch.rows()});
  point_at(batch);
  if (step.routine) step.routine->run(1);
  if (request.hands_over) {
    hand_over(*executor_, step.program, result);
  } else if (!result.empty()) {
    download(*executor_, step.program.result, result);
  }
}

void PlannedEngine::infer(const DataView& data, Task task, MatrixSpan result) {
  if (inference_rows_ == 0) inference_rows_ = inference_rows();
  for (Index first = 0; first < data.rows(); first += inference_rows_) {
    const Index rows = std::min(inference_rows_, data.rows() - first);
    run({task, rows, !data.weights.empty()}, data.slice(first, rows), result.slice(first, rows));
  }
}

Totals PlannedEngine::score(const DataView& data) {
  infer(data, Task::score);
  return state_.take(state_.addresses().scoring_totals);
}

// A fused batch needs no more memory for having more rows, so on the host it can take them all, and
// write where the caller wants them.
bool PlannedEngine::predict_in_place(MatrixView features, Task task, MatrixSpan result) {
  constexpr Index rows_that_repay_planning = 2048;
  const Request request = {task, features.rows};
  if (executor_->capabilities().memory != Memory::host || request.rows < rows_that_repay_planning ||
      result.stride != result.cols || !choose_fused(request).taken)
    return false;
  point_at({features});
  hand_over(*executor_, plan_in(nullptr, request), result);
  return true;
}

void PlannedEngine::predict(MatrixView features, Task task, MatrixSpan result) {
  if (!predict_in_place(features, task, result)) infer({features}, task, result);
}

void PlannedEngine::forward(MatrixView features, Index draw, MatrixSpan outputs) {
  const Request request = {Task::forward, features.rows};
  state_.prepare_part(request);
  state_.set_dials({draw});
  run(request, {features}, outputs);
}

void PlannedEngine::run_part(const Request& request, const DataView& batch,
                             const Harvest& harvest) {
  run(request, batch, harvest.input_gradient);
  for (const Op& op :
       collection_for(job_, state_.target(), state_.layout(), state_.addresses(), request))
    executor_->run(op);
}

void PlannedEngine::backward(MatrixView output_gradient, const Harvest& harvest) {
  const Request request = request_for(Task::backward, {output_gradient}, harvest);
  state_.prepare_part(request);
  run_part(request, {output_gradient}, harvest);
}

void PlannedEngine::accumulate(const DataView& batch, double share, Index draw,
                               const Harvest& harvest) {
  const Request request = request_for(Task::accumulate, batch, harvest);
  state_.prepare_part(request);
  state_.set_dials({draw, loss_factor_for(job_, batch.rows(), share)});
  run_part(request, batch, harvest);
}

void PlannedEngine::update() { compiled({Task::update}, 1).routine->run(1); }

void PlannedEngine::read_tensor(std::size_t tensor, MatrixSpan values) {
  executor_->run(
      Emit{state_.layout().view(tensor, state_.addresses().parameters), view_of(values)});
}

void PlannedEngine::write_tensor(std::size_t tensor, MatrixView values) {
  const Addresses& at = state_.addresses();
  const auto write = [&](void* flat, Element element) {
    View view = state_.layout().view(tensor, flat, element);
    view.reach = view.cols;  // The gaps must keep their zeros.
    executor_->run(Gather{at.cursor, view});
  };
  point_at({values});
  write(at.parameters, Element::f32);
  if (at.rounded != nullptr) write(at.rounded, state_.target().element);
}

}  // namespace lamina
