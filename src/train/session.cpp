#include "train/session.h"

#include <cmath>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "train/data_checks.h"

namespace lamina {

Session::Session(std::shared_ptr<ModelState> model, Job job, Device device)
    : model_(std::move(model)), job_(std::move(job)), device_(device) {
  validate(job_);
  // A device that was named is opened now, so that its absence is reported at once.
  if (device.kind != Device::Kind::automatic) startup_seconds_ = seconds_of([&] { engine(); });
}

Session::~Session() {
  if (!is_current()) return;
  try {
    if (model_.use_count() > 1) model_->weights();
  } catch (...) {
    // The model must not pass off its older weights as the trained ones.
    model_->defer_to(
        [error = std::current_exception()]() -> Weights { std::rethrow_exception(error); });
  }
}

Engine& Session::engine(MatrixView features, double passes) {
  if (!engine_) {
    const double flops = 2 * passes * static_cast<double>(features.rows) *
                         static_cast<double>(job_.graph.parameter_count());
    OpenEngine opened = open_engine(job_, device_, {flops, features});
    engine_ = std::move(opened.engine);
    placement_ = std::move(opened.placement);
  }
  require_reach(placement_->device, features);
  if (is_current()) return *engine_;

  require(model_->target_scaling.empty() || !classifies(job_.loss),
          "the model scales its targets, which {} cannot use", name(job_.loss));
  engine_->set_weights(model_->weights());
  if (feature_scaling_ != model_->feature_scaling || target_scaling_ != model_->target_scaling) {
    engine_->set_scaling(model_->feature_scaling, model_->target_scaling);
    feature_scaling_ = model_->feature_scaling;
    target_scaling_ = model_->target_scaling;
  }
  revision_ = model_->revision;
  return *engine_;
}

void Session::weights_changed() {
  model_->defer_to([this] { return engine_->weights(); });
  revision_ = model_->revision;
}

void Session::abandon() {
  if (is_current()) model_->defer_to(nullptr);
  engine_.reset();
  revision_.reset();
  feature_scaling_ = {};
  target_scaling_ = {};
}

Metrics Session::evaluate(const DataView& data) {
  check_data(job_, data, "the data");
  const Metrics result = metrics(engine(data.features).score(data), target_variance(data));
  if (!std::isfinite(result.loss)) check_finite(data, "the data");
  return result;
}

Metrics Session::metrics(const Totals& totals, std::optional<double> variance) const {
  require(totals.bad_labels == 0, "{} labels were not among the model's classes, 0 to {}",
          totals.bad_labels, job_.graph.outputs() - 1);
  require(totals.divisor != 0, "every row has weight 0, so there is no loss to take");
  Metrics metrics = {.loss = totals.loss / totals.divisor};
  (classifies(job_.loss) ? metrics.accuracy : metrics.mse) = totals.score / totals.answers;
  if (variance) metrics.r2 = 1 - *metrics.mse / *variance;
  return metrics;
}

std::optional<double> Session::target_variance(const DataView& data) const {
  const MatrixView targets = data.targets;
  if (classifies(job_.loss) || targets.memory != Memory::host) return std::nullopt;
  // Around a row that counts, so that constant targets give exactly 0 and large ones lose nothing.
  Index origin = 0;
  while (origin + 1 < data.weights.rows && data.weights(origin, 0) == 0) ++origin;
  std::vector<double> sums(targets.cols);
  double squares = 0;
  double total_weight = 0;
  for (Index row = 0; row < targets.rows; ++row) {
    const double weight = data.weights.empty() ? 1 : data.weights(row, 0);
    double row_squares = 0;
#pragma omp simd reduction(+ : row_squares)
    for (Index col = 0; col < targets.cols; ++col) {
      const double gap = double{targets(row, col)} - targets(origin, col);
      sums[col] += weight * gap;
      row_squares += gap * gap;
    }
    squares += weight * row_squares;
    total_weight += weight;
  }
  for (const double sum : sums) squares -= sum * sum / total_weight;
  const double variance = squares / (total_weight * static_cast<double>(targets.cols));
  return variance > 0 ? std::optional(variance) : std::nullopt;
}

}  // namespace lamina
