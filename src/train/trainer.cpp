#include "lamina/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "train/agreement.h"
#include "train/data_checks.h"
#include "train/fit.h"
#include "train/itinerary.h"
#include "train/session.h"
#include "train/solo.h"
#include "train/totals.h"

namespace lamina {

class Trainer::Impl {
 public:
  Impl(const std::shared_ptr<ModelState>& model, const std::optional<Loss>& loss,
       Optimizer optimizer, TrainerOptions options)
      : session_(model,
                 {model->graph, loss.value_or(MSE{}), optimizer, options.precision, options.seed,
                  options.clip_norm, std::move(options.frozen), options.path},
                 options.device, Ranks(std::move(options.communicator))),
        has_loss_(loss.has_value()),
        rate_(learning_rate(optimizer)) {
    session_.open_if_named();
  }

  Session& session() {
    require(!odometer_.in_pass, "a trainer cannot be used from its own on_progress or should_stop");
    return session_;
  }

  History fit(const DataView& train, const FitOptions& options) {
    std::optional<Fit> fit;
    session_.ranks().together([&] {
      require_whole_step();
      check_data(session_.job(), train, "the training data");
      std::optional<Rows> validation;
      if (options.validation) {
        check_data(session_.job(), *options.validation, "the validation data");
        validation = {*options.validation};
      }
      fit.emplace(session_, odometer_, rate_, Rows{train}, validation, options);
    });
    if (std::exchange(unread_, {})) static_cast<void>(session_.engine().take_totals());
    engine_has_rate_ = false;
    last_step_ = {};
    parts_ = 0;
    fitting_ = true;
    try {
      run_solo(*fit);
    } catch (...) {
      fitting_ = false;
      throw;
    }
    fitting_ = false;
    return fit->take_history();
  }

  void step(const DataView& batch) {
    const Request request = {Task::train, batch.rows(), !batch.weights.empty()};
    if (session_.ranks()) {
      session_.ranks().together([&] {
        check_step(batch);
        session_.engine(loop_demand(batch.features));
      });
      agree_on_step(session_, batch, rate_);
    }
    const Pass pass = check_step(batch);
    Engine& engine = engine_for(request, batch.features);
    give_rate(engine);
    engine.train(batch, pass, nullptr);
    session_.weights_changed();
    count_batch();
    count_step();
  }

  void forward(MatrixView features, MatrixSpan outputs) {
    check_forward(features);
    check_matrix(outputs, features.rows, session_.job().graph.outputs(), "the outputs");
    Engine& engine = session_.engine(loop_demand(features), outputs);
    tape_.reset();
    engine.forward(features, draw(), outputs);
    session_.weights_changed();
    tape_ = {features.rows, session_.model().revision};
  }

  Matrix forward(MatrixView features) {
    check_forward(features);
    Matrix outputs(features.rows, session_.job().graph.outputs());
    forward(features, outputs);
    return outputs;
  }

  void backward(MatrixView output_gradient, MatrixSpan input_gradient) {
    require_part();
    require(tape_.has_value(), "backward needs a forward pass before it");
    require(tape_->revision == session_.model().revision,
            "the model has been trained or changed since the last forward pass; repeat that");
    check_matrix(output_gradient, tape_->rows, session_.job().graph.outputs(),
                 "the output gradient");
    const Harvest harvest = harvest_for(tape_->rows, input_gradient);
    engine_for({Task::backward, tape_->rows}, output_gradient, input_gradient)
        .backward(output_gradient, harvest);
    count_part();
  }

  void accumulate(const DataView& batch, double share, MatrixSpan input_gradient) {
    require_part();
    require_loss();
    check_data(session_.job(), batch, "the batch");
    batches_of(session_.job().graph, batch.rows(), FitOptions::all_rows);
    require(std::isfinite(static_cast<float>(share)), "a batch's share must be finite, but is {}",
            share);
    const Harvest harvest = harvest_for(batch.rows(), input_gradient);
    engine_for({Task::accumulate, batch.rows()}, batch.features, input_gradient)
        .accumulate(batch, share, draw(), harvest);
    session_.weights_changed();
    count_batch();
    count_part();
  }

  void update() {
    require_not_fitting();
    require(awaits_update_, "there is nothing to update from: call backward or accumulate first");
    Engine& engine = session_.engine();
    give_rate(engine);
    engine.update();
    session_.weights_changed();
    count_step();
  }

  void discard_gradients() { awaits_update_ = false; }

  Metrics take_metrics() {
    require(unread_.has_value(),
            "there are no metrics to take: no step has run since the last call");
    const auto [first, last] = *std::exchange(unread_, {});
    const Totals totals =
        session_.ranks().together([&] { return session_.engine().take_totals(); }, Totals::sum);
    const Metrics metrics = metrics_of(session_.job(), totals, std::nullopt);
    if (std::isfinite(metrics.loss)) return metrics;
    fail_diverged(session_, fmt::format("in steps {} to {}: the loss is not finite", first, last),
                  rate_, {});
  }

  std::vector<Tensor> gradients() {
    require(odometer_.steps > 0 || parts_ > 0, "there are no gradients before the first step");
    Weights values = session().engine().gradients();
    std::vector<Tensor> tensors;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const TensorSpec& spec = session_.job().graph.tensors()[i];
      if (!values[i].empty()) tensors.push_back({spec.name(), spec.shape, std::move(values[i])});
    }
    return tensors;
  }

  void predict(MatrixView features, MatrixSpan outputs) {
    check_features(session().job(), features, "the data");
    check_matrix(outputs, features.rows, session_.job().graph.outputs(), "the outputs");
    session_.predict(features, Task::outputs, outputs);
  }

  void read_tensor(std::string_view name, MatrixSpan values) {
    const std::size_t tensor = find_tensor(name, values);
    if (values.memory == Memory::device) {
      session_.engine({.data = values}).read_tensor(tensor, values);
      return;
    }
    const float* from = session_.model().weights()[tensor].data();
    for (Index row = 0; row < values.rows; ++row)
      std::copy_n(from + row * values.cols, values.cols, values.data + row * values.stride);
  }

  void write_tensor(std::string_view name, MatrixView values) {
    const std::size_t tensor = find_tensor(name, values);
    if (values.memory == Memory::device) {
      session_.engine({.data = values}).write_tensor(tensor, values);
      session_.weights_changed();
      return;
    }
    const Matrix dense(values);
    std::ranges::copy(dense.values(), session_.model().edit_weights()[tensor].begin());
  }

  void set_learning_rate(double rate) {
    require_not_fitting();
    require(rate >= 0 && std::isfinite(static_cast<float>(rate)),
            "the learning rate must be finite and not negative, but is {}", rate);
    rate_ = rate;
    engine_has_rate_ = false;
  }

  [[nodiscard]] const Session& peek() const { return session_; }

  void require_loss() const {
    require(has_loss_, "this trainer has no loss: give it one, or use forward and backward");
  }

 private:
  /// The last forward pass, as the engine holds it.
  struct Tape {
    Index rows;
    std::uint64_t revision;  ///< Of the model, just after it.
  };

  struct Steps {
    Index first;
    Index last;
  };

  void require_not_fitting() const {
    require(!fitting_, "a fit's callback cannot train, or set the rate of, its own trainer");
  }

  void require_whole_step() const {
    require_not_fitting();
    require_loss();
    require(!awaits_update_, "gradients await an update: call update or discard_gradients first");
  }

  Pass check_step(const DataView& batch) {
    require_whole_step();
    check_data(session_.job(), batch, "the batch");
    return batches_of(session_.job().graph, batch.rows(), FitOptions::all_rows);
  }

  void require_alone() const {
    require(!session_.ranks(), "a trainer with a communicator takes only whole steps");
  }

  void require_part() const {
    require_alone();
    require_not_fitting();
    require(session_.job().path != Path::fused,
            "the fused path takes only whole steps; name no path, or the layered one");
  }

  void check_forward(MatrixView features) {
    require_alone();
    check_features(session().job(), features, "the batch");
    require(features.rows > 0, "the batch has no rows");
    batches_of(session_.job().graph, features.rows, FitOptions::all_rows);
  }

  std::size_t find_tensor(std::string_view name, MatrixView values) {
    const Graph& graph = session().job().graph;
    const std::size_t tensor = index_of(graph, name);
    check_matrix(values, graph.tensors()[tensor].rows(), graph.tensors()[tensor].cols(), name);
    return tensor;
  }

  /// One step says little of the whole job; this assumes a short one.
  [[nodiscard]] Demand loop_demand(MatrixView batch) const {
    constexpr double steps = 10'000;
    return session_.demand(batch, batch.rows, 3 * steps, steps);
  }

  Engine& engine_for(const Request& request, MatrixView batch, MatrixView result = {}) {
    Engine& engine = session_.engine(loop_demand(batch), result);
    if (request != last_step_) session_.take(engine.route(request));
    last_step_ = request;
    return engine;
  }

  void give_rate(Engine& engine) {
    if (!engine_has_rate_) engine.set_rate({.peak = rate_}, odometer_.steps);
    engine_has_rate_ = true;
  }

  [[nodiscard]] Harvest harvest_for(Index rows, MatrixSpan input_gradient) const {
    if (input_gradient.rows != 0 || input_gradient.cols != 0)
      check_matrix(input_gradient, rows, session_.job().graph.inputs(), "the input gradient");
    return {awaits_update_, input_gradient};
  }

  /// The first part of a step has the step's own dropout masks, and each later part has others.
  [[nodiscard]] Index draw() const { return odometer_.steps + (parts_ << 32); }

  void count_batch() {
    const Index step = odometer_.steps + 1;
    if (!unread_) session_.model().loss = session_.job().loss;
    unread_ = {unread_ ? unread_->first : step, step};
  }

  void count_part() {
    ++parts_;
    awaits_update_ = true;
  }

  void count_step() {
    ++odometer_.steps;
    parts_ = 0;
    awaits_update_ = false;
  }

  Session session_;
  bool has_loss_;
  Odometer odometer_;
  double rate_;
  bool engine_has_rate_ = false;
  bool fitting_ = false;
  Request last_step_;
  std::optional<Steps> unread_;  // Whose totals the engine still holds.
  std::optional<Tape> tape_;
  Index parts_ = 0;  // The backward passes since the last update, even those that were discarded.
  bool awaits_update_ = false;
};

Trainer::Trainer(Model& model, Loss loss, Optimizer optimizer, TrainerOptions options)
    : impl_(std::make_unique<Impl>(ModelState::of(model), std::move(loss), optimizer,
                                   std::move(options))) {}

Trainer::Trainer(Model& model, Optimizer optimizer, TrainerOptions options)
    : impl_(std::make_unique<Impl>(ModelState::of(model), std::nullopt, optimizer,
                                   std::move(options))) {}

Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

void Trainer::check(const DataView& data, std::string_view what) const {
  impl_->require_loss();
  check_data(impl_->peek().job(), data, what);
  check_finite(data, what);
}

History Trainer::fit(const DataView& train, const FitOptions& options) {
  return impl_->fit(train, options);
}
void Trainer::step(const DataView& batch) { impl_->step(batch); }
Metrics Trainer::take_metrics() { return impl_->take_metrics(); }
std::vector<Tensor> Trainer::gradients() { return impl_->gradients(); }
Matrix Trainer::forward(MatrixView features) { return impl_->forward(features); }
void Trainer::forward(MatrixView features, MatrixSpan outputs) {
  impl_->forward(features, outputs);
}
void Trainer::backward(MatrixView output_gradient, MatrixSpan input_gradient) {
  impl_->backward(output_gradient, input_gradient);
}
void Trainer::accumulate(const DataView& batch, double share, MatrixSpan input_gradient) {
  impl_->accumulate(batch, share, input_gradient);
}
void Trainer::update() { impl_->update(); }
void Trainer::discard_gradients() { impl_->discard_gradients(); }
void Trainer::predict(MatrixView features, MatrixSpan outputs) {
  impl_->predict(features, outputs);
}
void Trainer::read_tensor(std::string_view name, MatrixSpan values) {
  impl_->read_tensor(name, values);
}
void Trainer::write_tensor(std::string_view name, MatrixView values) {
  impl_->write_tensor(name, values);
}
Metrics Trainer::evaluate(const DataView& data) {
  impl_->require_loss();
  return impl_->session().evaluate(data);
}
void Trainer::set_learning_rate(double rate) { impl_->set_learning_rate(rate); }
std::optional<Placement> Trainer::placement() const { return impl_->peek().placement(); }

}  // namespace lamina
