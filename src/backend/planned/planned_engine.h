#pragma once

#include <map>
#include <memory>

#include "backend/engine.h"
#include "backend/executor.h"
#include "backend/planned/device_state.h"
#include "backend/planned/feeder.h"
#include "backend/planned/routes.h"

namespace lamina {

/// A job on any executor: each kind and size of batch is planned once, then replayed.
class PlannedEngine final : public Engine {
 public:
  PlannedEngine(Job job, std::unique_ptr<Executor> executor);

  void set_weights(const Weights& weights) override { state_.set_weights(weights); }
  void set_scaling(const Scaling& features, const Scaling& targets) override;
  Weights weights() override { return state_.weights(); }
  Weights gradients() override { return state_.gradients(); }
  OptimizerState optimizer_state() override { return state_.optimizer_state(); }
  void set_optimizer_state(const OptimizerState& state) override {
    state_.set_optimizer_state(state);
  }
  void join(const Ranks& ranks, const Device& device) override;
  HeldData hold(const DataView& data, Index batch_rows) override;
  [[nodiscard]] Route route(const Request& request) const override {
    return route_of(choose_fused(request));
  }
  std::unique_ptr<Run> start(const Itinerary& itinerary) override;
  void set_rate(const RatePlan& plan, Index step) override { state_.set_rate(plan, step); }
  void train(const DataView& data, const Pass& pass, const Tick& tick) override;
  Totals take_totals() override;
  Totals score(const DataView& data) override;
  void predict(MatrixView features, Task task, MatrixSpan result) override;
  void forward(MatrixView features, Index draw, MatrixSpan outputs) override;
  void backward(MatrixView output_gradient, const Harvest& harvest) override;
  void accumulate(const DataView& batch, double share, Index draw, const Harvest& harvest) override;
  void update() override;
  void read_tensor(std::size_t tensor, MatrixSpan values) override;
  void write_tensor(std::size_t tensor, MatrixView values) override;

  // For benchmarks, which time a program's ops one by one.

  [[nodiscard]] Executor& executor() { return *executor_; }
  [[nodiscard]] const Program& program(const Request& request) {
    make_room({request});
    return compiled(request, 1).program;
  }
  [[nodiscard]] std::string handicap(const Request& request) {
    make_room({request});
    return compiled(request, 1).routine->handicap();
  }
  void point_at(const DataView& data) { state_.set_cursor(feeder_.feed(data, {}, 0, data.rows())); }

 private:
  struct Compiled {
    Program program;
    std::unique_ptr<Routine> routine;  ///< Null if it would have no ops.
    Index steps_between_ticks = 1;
  };

  /// The temporaries of any programs, as only one runs at a time.
  struct Room {
    std::shared_ptr<void> memory;
    Index bytes = 0;
  };

  [[nodiscard]] Fitness assess_fused(const Request& request) const;
  [[nodiscard]] Choice choose_fused(const Request& request) const;
  [[nodiscard]] Program plan_in(void* arena, const Request& request) const;
  [[nodiscard]] Index inference_rows() const;
  [[nodiscard]] Room& room_for(const Request& request);
  [[nodiscard]] Index room_needed(const Request& request) const;
  void make_room(std::initializer_list<Request> requests);
  Compiled& compiled(const Request& request, Index repeats);
  /// Compiles the two steps of a pass, which may be the same. Returns how many batches to feed at
  /// once.
  Index prepare_pass(const DataView& data, const Pass& pass, const Request& first,
                     const Request& last);
  /// Queues one batch. `result` may be empty.
  void run(Request request, const DataView& batch, MatrixSpan result = {});
  void run_part(const Request& request, const DataView& batch, const Harvest& harvest);
  bool predict_in_place(MatrixView features, Task task, MatrixSpan result);
  /// Runs a task over the data in order.
  void infer(const DataView& data, Task task, MatrixSpan result = {});

  Job job_;
  std::unique_ptr<Executor> executor_;
  Ranks ranks_;
  // It is destroyed after the graphs that use it, and after the room, whose end waits for them.
  std::unique_ptr<Interconnect> link_;
  DeviceState state_;
  Feeder feeder_;
  Room arena_;
  Room tape_;                 // For forward and backward, between which other programs may run.
  Index inference_rows_ = 0;  // Settled at the first use.
  std::map<Request, Compiled> programs_;
};

}  // namespace lamina
