#include "lamina/trainer.h"

#include <cmath>
#include <utility>

#include "base/fail.h"
#include "train/data_checks.h"
#include "train/fit.h"
#include "train/itinerary.h"
#include "train/session.h"
#include "train/solo.h"
#include "train/totals.h"

namespace lamina {

class Trainer::Impl {
 public:
  Impl(const std::shared_ptr<ModelState>& model, Loss loss, Optimizer optimizer,
       TrainerOptions options)
      : session_(model,
                 {model->graph, std::move(loss), optimizer, options.precision, options.seed,
                  options.clip_norm, std::move(options.frozen), options.path},
                 options.device),
        rate_(learning_rate(optimizer)) {
    session_.open_if_named();
  }

  Session& session() {
    require(!odometer_.in_pass, "a trainer cannot be used from its own on_progress or should_stop");
    return session_;
  }

  History fit(const DataView& train, const FitOptions& options) {
    require_not_fitting();
    check_data(session_.job(), train, "the training data");
    std::optional<Rows> validation;
    if (options.validation) {
      check_data(session_.job(), *options.validation, "the validation data");
      validation = {*options.validation};
    }
    Fit fit(session_, odometer_, rate_, {train}, validation, options);
    if (std::exchange(unread_steps_, 0) > 0) static_cast<void>(session_.engine().take_totals());
    engine_has_rate_ = false;
    last_step_ = {};
    fitting_ = true;
    try {
      run_solo(fit);
    } catch (...) {
      fitting_ = false;
      throw;
    }
    fitting_ = false;
    return fit.take_history();
  }

  void step(const DataView& batch) {
    // One step says little of the whole job; this assumes a short one.
    constexpr double steps = 10'000;
    require_not_fitting();
    check_data(session_.job(), batch, "the batch");
    const Pass pass = batches_of(session_.job().graph, batch.rows(), FitOptions::all_rows);
    Engine& engine =
        session_.engine(session_.demand(batch.features, batch.rows(), 3 * steps, steps));
    const Request request = {Task::train, batch.rows(), !batch.weights.empty()};
    if (request != last_step_) session_.take(engine.route(request));
    last_step_ = request;
    if (!engine_has_rate_) engine.set_rate({.peak = rate_}, odometer_.steps);
    engine_has_rate_ = true;
    engine.train(batch, pass, nullptr);
    session_.weights_changed();
    if (unread_steps_++ == 0) session_.model().loss = session_.job().loss;
    ++odometer_.steps;
  }

  Metrics take_metrics() {
    require(unread_steps_ > 0, "there are no metrics to take: no step has run since the last call");
    const Index first = odometer_.steps - std::exchange(unread_steps_, 0) + 1;
    const Metrics metrics =
        metrics_of(session_.job(), session_.engine().take_totals(), std::nullopt);
    if (std::isfinite(metrics.loss)) return metrics;
    fail_diverged(session_,
                  fmt::format("in steps {} to {}: the loss is not finite", first, odometer_.steps),
                  rate_, {});
  }

  std::vector<Tensor> gradients() {
    require(odometer_.steps > 0, "there are no gradients before the first step");
    Weights values = session().engine().gradients();
    std::vector<Tensor> tensors;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const TensorSpec& spec = session_.job().graph.tensors()[i];
      if (!values[i].empty()) tensors.push_back({spec.name(), spec.shape, std::move(values[i])});
    }
    return tensors;
  }

  Matrix forward(MatrixView features) {
    check_features(session().job(), features, "the batch");
    require(features.rows > 0, "the batch has no rows");
    batches_of(session_.job().graph, features.rows, FitOptions::all_rows);
    Matrix outputs(features.rows, session_.job().graph.outputs());
    session_.engine(features).predict(features, Task::training_outputs, outputs.data());
    session_.weights_changed();
    return outputs;
  }

  void set_learning_rate(double rate) {
    require_not_fitting();
    require(rate >= 0 && std::isfinite(static_cast<float>(rate)),
            "the learning rate must be finite and not negative, but is {}", rate);
    rate_ = rate;
    engine_has_rate_ = false;
  }

  [[nodiscard]] const Session& peek() const { return session_; }

 private:
  void require_not_fitting() const {
    require(!fitting_, "a fit's callback cannot train, or set the rate of, its own trainer");
  }

  Session session_;
  Odometer odometer_;
  double rate_;
  bool engine_has_rate_ = false;
  bool fitting_ = false;
  Request last_step_;
  Index unread_steps_ = 0;  // Whose totals the engine still holds.
};

Trainer::Trainer(Model& model, Loss loss, Optimizer optimizer, TrainerOptions options)
    : impl_(std::make_unique<Impl>(ModelState::of(model), std::move(loss), optimizer,
                                   std::move(options))) {}

Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

void Trainer::check(const DataView& data, std::string_view what) const {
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
Metrics Trainer::evaluate(const DataView& data) { return impl_->session().evaluate(data); }
void Trainer::set_learning_rate(double rate) { impl_->set_learning_rate(rate); }
std::optional<Placement> Trainer::placement() const { return impl_->peek().placement(); }

}  // namespace lamina
