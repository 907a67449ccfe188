#include "backend/engine.h"

namespace lamina {
namespace {

class EpochByEpoch final : public Run {
 public:
  EpochByEpoch(Engine& engine, const Itinerary& itinerary)
      : engine_(engine), way_(itinerary), step_(itinerary.step()) {
    route = engine.route({Task::train, way_.course.pass.batch_rows, !way_.train.weights.empty()});
    engine.set_rate(way_.plan, step_);
  }

  Report advance(const Tick& tick, bool /*to_epoch_end*/) override {
    Course& course = way_.course;
    engine_.train(way_.train, course.pass, tick);
    step_ += course.pass.batches;
    record_ = {engine_.take_totals(), {}, rate_at(way_.plan, step_ - 1)};
    if (way_.validation) record_.validation = engine_.score(*way_.validation);
    if (course.end_epoch(record_.train, record_.validation, way_.plan))
      engine_.set_rate(way_.plan, step_);
    if (course.is_at_best()) best_ = engine_.weights();
    return {{&record_, 1}, course};
  }

  Weights best_weights() override { return best_; }

 private:
  Engine& engine_;
  Itinerary way_;
  Index step_;
  EpochRecord record_;
  Weights best_;
};

}  // namespace

std::unique_ptr<Run> Engine::start(const Itinerary& itinerary) {
  return std::make_unique<EpochByEpoch>(*this, itinerary);
}

}  // namespace lamina
