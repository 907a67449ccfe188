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
    record_ =
        way_.ranks.together([&] { return own_record(); },
                            [](const EpochRecord& a, const EpochRecord& b) {
                              return EpochRecord{Totals::sum(a.train, b.train),
                                                 Totals::sum(a.validation, b.validation), a.rate};
                            });
    if (course.end_epoch(record_.train, record_.validation, way_.plan))
      engine_.set_rate(way_.plan, step_);
    if (course.is_at_best()) best_ = engine_.weights();
    return {{&record_, 1}, course};
  }

  Weights best_weights() override { return best_; }

 private:
  EpochRecord own_record() {
    EpochRecord record = {engine_.take_totals(), {}, rate_at(way_.plan, step_ - 1)};
    if (!way_.validation) return record;
    const Fellows fellows = {.rank = way_.ranks.own(), .count = way_.ranks.count()};
    const Share own = fellows.slice_of(way_.validation->rows());
    if (own.rows > 0)
      record.validation = engine_.score(way_.validation->slice(own.first_row, own.rows));
    return record;
  }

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
