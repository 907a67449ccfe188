#include "lamina/predictor.h"

#include <algorithm>
#include <cmath>
#include <utility>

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
      : loss(options.loss ? options.loss : model.loss()),
        session(ModelState::of(Model(model)),
                {.graph = ModelState::of(model)->graph,
                 .loss = loss.value_or(MSE{}),
                 .precision = options.precision},
                options.device) {}

  Matrix predict(MatrixView features, Task task) {
    check_features(session.job(), features, "the data");
    return session.engine(features).predict(features, task);
  }

  void require_loss() const {
    require(loss.has_value(),
            "the model has not been trained with a loss, so name one in the options");
  }

  void require_classifier(std::string_view wanted) const {
    require_loss();
    require(classifies(*loss), "a model trained with {} gives no {}", name(*loss), wanted);
  }

  std::optional<Loss> loss;
  Session session;
};

Predictor::Predictor(const Model& model, const PredictorOptions& options)
    : impl_(std::make_unique<Impl>(model, options)) {}

Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

Matrix Predictor::outputs(MatrixView features) { return impl_->predict(features, Task::outputs); }

Matrix Predictor::probabilities(MatrixView features) {
  impl_->require_classifier("probabilities");
  return impl_->predict(features, Task::probabilities);
}

Matrix Predictor::classes(MatrixView features) {
  impl_->require_classifier("classes");
  Matrix logits = outputs(features);
  if (std::holds_alternative<BCEWithLogits>(*impl_->loss)) {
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

Metrics Predictor::evaluate(const DataView& data) {
  impl_->require_loss();
  return impl_->session.evaluate(data);
}

std::optional<Placement> Predictor::placement() const { return impl_->session.placement(); }

}  // namespace lamina
