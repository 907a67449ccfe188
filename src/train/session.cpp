#include "train/session.h"

#include <cmath>
#include <utility>

#include "backend/cuda_loader.h"
#include "backend/planned/routes.h"
#include "base/fail.h"
#include "base/stopwatch.h"
#include "train/data_checks.h"
#include "train/totals.h"

namespace lamina {

Session::Session(std::shared_ptr<ModelState> model, Job job, Device device, Ranks ranks)
    : model_(std::move(model)), job_(std::move(job)), device_(device), ranks_(std::move(ranks)) {
  ranks_.together([&] {
    validate(job_);
    check_path(job_);
  });
  seat_ = take_seat(ranks_);
}

void Session::open_if_named() {
  ranks_.together([&] {
    if (device_.kind != Device::Kind::automatic) startup_seconds_ = seconds_of([&] { engine(); });
  });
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

Demand Session::demand(MatrixView features, Index rows, double passes, double steps) const {
  const auto parameters = static_cast<double>(job_.graph.parameter_count());
  return {2 * passes * static_cast<double>(rows) * parameters, features, steps};
}

Engine& Session::engine(const Demand& demand) {
  if (!engine_) {
    Demand seated = demand;
    seated.seat = seat_;
    seated.needs_own_gpu = true;
    OpenEngine opened = open_engine(job_, device_, seated);
    engine_ = std::move(opened.engine);
    placement_ = std::move(opened.placement);
  }
  require_reach(placement_->device, demand.data);
  if (is_current()) return *engine_;

  check_scaling();
  engine_->set_weights(model_->weights());
  if (feature_scaling_ != model_->feature_scaling || target_scaling_ != model_->target_scaling) {
    engine_->set_scaling(model_->feature_scaling, model_->target_scaling);
    feature_scaling_ = model_->feature_scaling;
    target_scaling_ = model_->target_scaling;
  }
  revision_ = model_->revision;
  has_new_weights_ = true;
  return *engine_;
}

Engine& Session::engine(Demand demand, MatrixView result) {
  if (demand.data.memory == Memory::host) std::swap(demand.data, result);
  Engine& opened = engine(demand);
  require_reach(placement_->device, result);
  return opened;
}

void Session::settle_device() {
  if (!ranks_ || has_joined_) return;
  const bool chose_gpu =
      device_.kind == Device::Kind::automatic && placement_->device.kind == Device::Kind::cuda;
  const bool any_lacks = ranks_.any([&] {
    return placement_->device.kind != Device::Kind::cuda || (chose_gpu && !nccl_is_present());
  });
  ranks_.together([&] {
    if (!chose_gpu || !any_lacks) return;
    model_->weights();
    abandon();
    device_ = Device::cpu(device_.threads);
    engine();
    placement_->reason = "not every rank has both a GPU and NCCL";
  });
}

bool Session::is_out_of_step() {
  engine();
  return has_new_weights_;
}

void Session::join() {
  Engine& own = engine();
  if (!has_joined_) own.join(ranks_, placement_->device);
  has_joined_ = true;
  ranks_.note_exchanging_gpus(placement_->device.kind == Device::Kind::cuda);
  has_new_weights_ = false;
}

void Session::check_scaling() const {
  require(model_->target_scaling.empty() || !classifies(job_.loss),
          "the model scales its targets, which {} cannot use", name(job_.loss));
}

void Session::take(Route route) {
  placement_->path = route.path;
  placement_->path_reason = std::move(route.reason);
}

void Session::weights_changed() {
  model_->defer_to([this] { return engine_->weights(); });
  revision_ = model_->revision;
}

void Session::abandon() {
  if (is_current()) model_->defer_to(nullptr);
  engine_.reset();
  has_joined_ = false;
  ranks_.note_exchanging_gpus(false);
  revision_.reset();
  feature_scaling_ = {};
  target_scaling_ = {};
}

Metrics Session::evaluate(const DataView& data) {
  check_data(job_, data, "the data");
  const Totals totals = engine(data.features).score(data);
  const Metrics result = metrics_of(job_, totals, target_variance(job_, {data}));
  if (!std::isfinite(result.loss)) check_finite(data, "the data");
  return result;
}

}  // namespace lamina
