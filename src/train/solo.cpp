#include "train/solo.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "train/settings.h"

namespace lamina {
namespace {

class Solo {
 public:
  explicit Solo(Fit& fit)
      : fit_(fit),
        session_(fit.session()),
        options_(fit.options()),
        epochs_before_(fit.odometer().epochs),
        way_{fit.course(), fit.plan(), {}, {}, options_.on_epoch != nullptr} {}

  void run() {
    if (options_.checkpoints) open_checkpoints();
    start();
    while (!way_.course.is_over && advance()) {
    }
    // Taken before the best weights replace the last, and written only if the fit is accepted.
    const std::optional<Checkpoint> last = batch_ == 0 ? snapshot() : std::nullopt;
    const bool has_best = way_.course.best_epoch > 0;
    fit_.finish(has_best ? std::optional(best_weights()) : std::nullopt);
    if (last) write(*last);
  }

 private:
  /// Thrown through an engine, to leave it in the middle of an epoch.
  struct CutShort {};

  void open_checkpoints() {
    const auto& [path, resume, seconds] = *options_.checkpoints;
    require(seconds >= 0, "checkpoints cannot be {} seconds apart", seconds);
    settings_ = settings_of(session_.job(), session_.model(), fit_);
    std::error_code unreadable;  // Reading it will say why.
    const bool has_contents = std::filesystem::is_regular_file(path, unreadable) &&
                              !std::filesystem::is_empty(path, unreadable);
    if (has_contents && !resume) {
      fail(ErrorKind::file, "{} is there already; resume from it, or delete it to start afresh",
           path.string());
    }
    if (!resume || !(std::filesystem::exists(path, unreadable) || unreadable)) return;

    Checkpoint saved = load_checkpoint(path, session_.job(), settings_, way_.course, way_.plan);
    Course& course = way_.course = saved.course;
    require(course.epoch <= course.epochs,
            "{}: it has {} epochs already, more than the {} asked for", path.string(), course.epoch,
            course.epochs);
    epochs_before_ = saved.epochs_before;
    if (!course.pass.shuffle.is_identity())
      course.pass.shuffle =
          Shuffle(fit_.train().count(), session_.job().seed, epochs_before_ + course.epoch);
    course.is_over = course.has_run_out();
    way_.plan = saved.optimizer.clock.plan;
    session_.model().replace_weights(std::move(saved.weights));
    session_.engine().set_optimizer_state(saved.optimizer);
    fit_.resume(std::move(saved.epochs), course, {way_.step(), epochs_before_ + course.epoch});
    resumed_best_ = std::move(saved.best);
    resumed_epoch_ = saved_epoch_ = course.epoch;
  }

  void start() {
    Engine& engine = session_.engine();
    const Pass& pass = way_.course.pass;
    const auto hold = [&](const Rows& rows, std::size_t which) {
      held_.at(which) =
          engine.hold(rows.together(copies_.at(which)), std::max(pass.batch_rows, pass.last_rows));
      return held_.at(which).view;
    };
    way_.train = hold(fit_.train(), 0);
    if (fit_.validation()) way_.validation = hold(*fit_.validation(), 1);
    run_ = engine.start(way_);
    session_.take(run_->route);
  }

  /// Returns whether to go on.
  bool advance() {
    session_.engine();  // A callback may have changed the model.
    fit_.tick(0);
    const bool wants_epoch_end = stopping_ || is_save_due();
    try {
      const Report report = run_->advance([&](Index batch) { tick(batch); }, wants_epoch_end);
      session_.weights_changed();
      way_.course = report.course;
      batch_ = report.batch;
      fit_.hear(report);
    } catch (const CutShort&) {
      session_.weights_changed();
      static_cast<void>(session_.engine().take_totals());
    }
    if (way_.course.is_over) return false;
    if (is_stopping() && (batch_ == 0 || is_overdue())) {
      fit_.stop(batch_);
      return false;
    }
    if (batch_ == 0 && is_save_due()) save();
    return true;
  }

  void tick(Index batch) {
    fit_.tick(batch);
    batch_ = batch;
    if (batch < way_.course.pass.batches && is_stopping() && is_overdue()) throw CutShort{};
  }

  bool is_stopping() {
    if (!stopping_ && fit_.is_asked_to_stop()) stopping_.emplace();
    return stopping_.has_value();
  }

  [[nodiscard]] bool is_overdue() const {
    constexpr double seconds_to_end_epoch = 1;
    // Epochs that are in no checkpoint can only be saved at the end of this one.
    return stopping_->seconds() > seconds_to_end_epoch && !has_unsaved_epochs();
  }

  [[nodiscard]] bool has_unsaved_epochs() const {
    return options_.checkpoints && way_.course.epoch > saved_epoch_;
  }

  [[nodiscard]] bool is_save_due() const {
    return options_.checkpoints && since_save_.seconds() >= pause_;
  }

  Weights best_weights() {
    return way_.course.best_epoch <= resumed_epoch_ ? resumed_best_ : run_->best_weights();
  }

  /// Empty if there is nothing new, or if the fit is about to fail and the last one should stand.
  std::optional<Checkpoint> snapshot() {
    if (!has_unsaved_epochs() || first_non_finite(session_.model().weights())) return std::nullopt;
    const Course& course = way_.course;
    return {{session_.model().weights(), course.patience > 0 ? best_weights() : Weights(),
             session_.engine().optimizer_state(), course, epochs_before_, fit_.epochs()}};
  }

  void write(const Checkpoint& checkpoint) {
    save_checkpoint(options_.checkpoints->path, session_.job(), settings_, checkpoint);
    saved_epoch_ = checkpoint.course.epoch;
  }

  void save() {
    constexpr double pause_over_cost = 20;
    const double cost = seconds_of([&] {
      if (const std::optional<Checkpoint> checkpoint = snapshot()) write(*checkpoint);
    });
    if (options_.checkpoints->seconds > 0)
      pause_ = std::fmax(options_.checkpoints->seconds, pause_over_cost * cost);
    since_save_ = {};
  }

  Fit& fit_;
  Session& session_;
  const FitOptions& options_;
  Index epochs_before_;
  Itinerary way_;  // With the course as it stands.
  Index batch_ = 0;
  std::array<Dataset, 2> copies_;
  std::array<HeldData, 2> held_;
  std::unique_ptr<Run> run_;
  std::optional<Stopwatch> stopping_;

  Settings settings_;
  Stopwatch since_save_;
  double pause_ = 0;  // None at first, so that a path that cannot be written fails early.
  Index saved_epoch_ = 0;
  Index resumed_epoch_ = 0;
  Weights resumed_best_;
};

}  // namespace

void run_solo(Fit& fit) {
  Session& session = fit.session();
  const double opening = seconds_of([&] { session.engine(fit.demand()); });
  if (fit.validation()) session.engine(fit.validation()->data.features);
  // An engine that has no checkpoints says so before it trains.
  if (fit.options().checkpoints) static_cast<void>(session.engine().optimizer_state());
  fit.begin(opening + session.take_startup_seconds());
  try {
    Solo(fit).run();
  } catch (...) {
    fit.undo();
    throw;
  }
}

}  // namespace lamina
