#include "lamina/predictor.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <utility>

#include "backend/cpu/small_batches.h"
#include "base/fail.h"
#include "train/data_checks.h"
#include "train/session.h"

namespace lamina {
namespace {

float likeliest(std::span<const float> logits) {
  if (std::ranges::any_of(logits, [](float logit) { return std::isnan(logit); })) return NAN;
  return static_cast<float>(std::ranges::max_element(logits) - logits.begin());
}

}  // namespace

class Predictor::Impl {
 public:
  Impl(const Model& model, const PredictorOptions& options)
      : loss_(options.loss ? options.loss : model.loss()),
        session_(ModelState::of(Model(model)),
                 {.graph = ModelState::of(model)->graph,
                  .loss = loss_.value_or(MSE{}),
                  .precision = options.precision,
                  .path = options.path},
                 options.device),
        device_(options.device) {
    session_.open_if_named();
    const bool on_cpu =
        device_.kind == Device::Kind::cpu || device_.kind == Device::Kind::automatic;
    if (on_cpu && options.precision == Precision::fp32 && options.path != Path::fused &&
        cpu::SmallBatches::suit(session_.job().graph)) {
      session_.check_scaling();
      ModelState& state = session_.model();
      small_.emplace(session_.job(), state.weights(), state.feature_scaling, state.target_scaling);
    }
  }

  void predict(MatrixView features, Task task, MatrixSpan result) {
    check_features(session_.job(), features, "the data");
    check_matrix(result, features.rows, session_.job().graph.outputs(), "the result");
    const bool is_plain = result.memory == Memory::host && result.stride == result.cols;
    if (small_ && is_plain && small_->take(features)) {
      // Threads that only read this flag do not fight over its cache line.
      if (!was_small_.load(std::memory_order_relaxed)) was_small_ = true;
      small_->run(features, task, result.data);
      return;
    }
    const std::scoped_lock turn(mutex_);
    note({task, features.rows});
    session_.predict(features, task, result);
  }

  Matrix predict(MatrixView features, Task task) {
    check_features(session_.job(), features, "the data");
    Matrix result(features.rows, session_.job().graph.outputs());
    predict(features, task, result);
    return result;
  }

  void input_gradient(MatrixView features, MatrixView output_gradient, MatrixSpan result) {
    constexpr Index values_at_once = Index{1} << 22;  // In the widest layer; all layers are kept.
    const Job& job = session_.job();
    check_features(job, features, "the data");
    check_matrix(output_gradient, features.rows, job.graph.outputs(), "the output gradient");
    check_matrix(result, features.rows, features.cols, "the result");
    require(job.path != Path::fused, "the fused path gives no gradients for the inputs");

    const std::scoped_lock turn(mutex_);
    note({Task::backward, features.rows});
    Engine& engine = session_.engine(session_.demand(features, features.rows, 2, 0), result);
    require_reach(session_.placement()->device, output_gradient);
    const Index most = std::min<Index>(values_at_once / job.graph.widest(), 4096);
    for (Index first = 0; first < features.rows; first += most) {
      const Index rows = std::min(most, features.rows - first);
      engine.forward(features.slice(first, rows), 0, {});
      engine.backward(output_gradient.slice(first, rows),
                      {.input_gradient = result.slice(first, rows)});
    }
  }

  Matrix input_gradient(MatrixView features, MatrixView output_gradient) {
    check_features(session_.job(), features, "the data");
    Matrix result(features.rows, features.cols);
    input_gradient(features, output_gradient, result);
    return result;
  }

  Metrics evaluate(const DataView& data) {
    require_loss();
    const std::scoped_lock turn(mutex_);
    note({Task::score, data.rows(), !data.weights.empty()});
    return session_.evaluate(data);
  }

  std::optional<Placement> placement() {
    if (was_small_) {
      return Placement{Device::cpu(1),
                       Precision::fp32,
                       Path::layered,
                       small_->hardware(),
                       device_.kind == Device::Kind::cpu ? "" : "the batch is small",
                       "a small batch stays on its thread"};
    }
    const std::scoped_lock turn(mutex_);
    if (session_.placement() && latest_.rows > 0) session_.take(session_.engine().route(latest_));
    return session_.placement();
  }

  [[nodiscard]] const Loss& loss() const { return *loss_; }

  void require_classifier(std::string_view wanted) const {
    require_loss();
    require(classifies(*loss_), "a model trained with {} gives no {}", name(*loss_), wanted);
  }

 private:
  void require_loss() const {
    require(loss_.has_value(),
            "the model has not been trained with a loss, so name one in the options");
  }

  void note(const Request& request) {
    latest_ = request;
    was_small_ = false;
  }

  std::optional<Loss> loss_;
  Session session_;
  Device device_;
  std::optional<cpu::SmallBatches> small_;
  std::atomic<bool> was_small_ = false;
  std::mutex mutex_;  // For the session's engine, and for what follows.
  Request latest_;
};

Predictor::Predictor(const Model& model, const PredictorOptions& options)
    : impl_(std::make_unique<Impl>(model, options)) {}

Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

Matrix Predictor::outputs(MatrixView features) const {
  return impl_->predict(features, Task::outputs);
}

void Predictor::outputs(MatrixView features, MatrixSpan result) const {
  impl_->predict(features, Task::outputs, result);
}

Matrix Predictor::probabilities(MatrixView features) const {
  impl_->require_classifier("probabilities");
  return impl_->predict(features, Task::probabilities);
}

void Predictor::probabilities(MatrixView features, MatrixSpan result) const {
  impl_->require_classifier("probabilities");
  impl_->predict(features, Task::probabilities, result);
}

Matrix Predictor::classes(MatrixView features) const {
  impl_->require_classifier("classes");
  Matrix logits = outputs(features);
  if (std::holds_alternative<BCEWithLogits>(impl_->loss())) {
    for (float& logit : logits.values()) {
      if (!std::isnan(logit)) logit = logit > 0 ? 1 : 0;
    }
    return logits;
  }
  Matrix classes(logits.rows(), 1);
  for (Index row = 0; row < logits.rows(); ++row) {
    classes(row, 0) = likeliest(logits.values().subspan(row * logits.cols(), logits.cols()));
  }
  return classes;
}

Matrix Predictor::input_gradient(MatrixView features, MatrixView output_gradient) const {
  return impl_->input_gradient(features, output_gradient);
}

void Predictor::input_gradient(MatrixView features, MatrixView output_gradient,
                               MatrixSpan result) const {
  impl_->input_gradient(features, output_gradient, result);
}

Metrics Predictor::evaluate(const DataView& data) const { return impl_->evaluate(data); }

std::optional<Placement> Predictor::placement() const { return impl_->placement(); }

}  // namespace lamina
