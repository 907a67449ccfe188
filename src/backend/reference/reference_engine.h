#pragma once

#include <vector>

#include "backend/engine.h"
#include "backend/reference/network.h"
#include "backend/reference/optimizers.h"

namespace lamina::reference {

/// Runs a job in double precision. It uses neither the planner nor the formulas.
class ReferenceEngine final : public Engine {
 public:
  explicit ReferenceEngine(const Job& job);

  void set_weights(const Weights& weights) override;
  void set_scaling(const Scaling& features, const Scaling& targets) override;
  Weights weights() override;
  Weights gradients() override;
  OptimizerState optimizer_state() override { refuse_checkpoints(); }
  void set_optimizer_state(const OptimizerState& /*state*/) override { refuse_checkpoints(); }
  void join(const Ranks& ranks, const Device& device) override;
  HeldData hold(const DataView& data, Index /*batch_rows*/) override { return {data}; }
  void set_rate(const RatePlan& plan, Index /*step*/) override { plan_ = plan; }
  void train(const DataView& data, const Pass& pass, const Tick& tick) override;
  Totals take_totals() override;
  Totals score(const DataView& data) override;
  void predict(MatrixView features, Task task, MatrixSpan result) override;
  void forward(MatrixView features, Index draw, MatrixSpan result) override;
  void backward(MatrixView output_gradient, const Harvest& harvest) override;
  void accumulate(const DataView& batch, double share, Index draw, const Harvest& harvest) override;
  void update() override;

 private:
  struct Batch {
    Table features;
    Table targets;
    Table weights;
  };

  [[noreturn]] static void refuse_checkpoints();
  void through_loss(const Batch& batch, double share, Index draw, const Harvest& harvest);
  /// From the gradient for the network's own outputs, before any unscaling.
  void collect(const Network& network, const Table& output_gradient, const Harvest& harvest);
  /// In the targets' own units.
  Table outputs(const Table& features, std::optional<Network::Training> training);

  Job job_;
  Network network_;
  std::optional<Network> tape_;  // As the last forward() left it.
  Scaling feature_scaling_;
  Scaling target_scaling_;
  std::vector<Table> gradients_;
  std::vector<Moments> moments_;
  RatePlan plan_;
  Index steps_ = 0;
  Totals totals_;
};

}  // namespace lamina::reference
