#include "train/solo.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "train/agreement.h"
#include "train/settings.h"

namespace lamina {
namespace {

class Solo {
 public:
  explicit Solo(Fit& fit)
      : fit_(fit),
        session_(fit.session()),
        ranks_(session_.ranks()),
        options_(fit.options()),
        epochs_before_(fit.odometer().epochs),
        way_{fit.course(), fit.plan(), {}, {}, options_.on_epoch != nullptr, ranks_} {}

  void run() {
    ranks_.together([&] {
      if (options_.checkpoints || ranks_) settings_ = settings_of(fit_);
      if (options_.checkpoints) open_checkpoints();
    });
    if (ranks_) agree_on_fit(fit_, settings_, way_.course);
    ranks_.together([&] { start(); });
    while (!way_.course.is_over && advance()) {
    }
    ranks_.together([&] { finish(); });
  }

 private:
  /// Thrown through an engine, to leave it in the middle of an epoch.
  struct CutShort {};

  /// What depends on the time or on the caller, and so must be settled among the ranks.
  struct Wishes {
    bool to_stop = false;
    bool to_stop_at_once = false;
    bool to_save = false;

    static Wishes of_either(Wishes a, Wishes b) {
      return {a.to_stop || b.to_stop, a.to_stop_at_once || b.to_stop_at_once,
              a.to_save || b.to_save};
    }
  };

  void open_checkpoints() {
    const auto& [path, resume, seconds] = *options_.checkpoints;
    require(seconds >= 0, "checkpoints cannot be {} seconds apart", seconds);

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

  void finish() {
    // Taken before the best weights replace the last, and written only if the fit is accepted.
    const std::optional<Checkpoint> last = batch_ == 0 ? snapshot() : std::nullopt;
    const bool has_best = way_.course.best_epoch > 0;
    fit_.finish(has_best ? std::optional(best_weights()) : std::nullopt);
    if (last) write(*last);
  }

  /// Returns whether to go on.
  bool advance() {
    const std::optional<Report> report = run_on();
    const Wishes wishes = consult(!way_.course.is_over, [&] {
      if (report) fit_.hear(*report);
    });
    if (way_.course.is_over) return false;
    if (wishes.to_stop && (batch_ == 0 || wishes.to_stop_at_once)) {
      fit_.stop(batch_);
      return false;
    }
    if (batch_ == 0 && wishes.to_save) ranks_.together([&] { save(); });
    return true;
  }

  /// Empty if it was cut short.
  std::optional<Report> run_on() {
    const bool is_out_of_step = ranks_.any([&] {
      const bool was_changed = session_.is_out_of_step();  // As a callback may do.
      fit_.tick(0);
      return was_changed;
    });
    if (ranks_ && is_out_of_step) agree_on_model(session_);
    const bool wants_epoch_end = stopping_ || is_save_due();
    try {
      const Report report = run_->advance([&](Index batch) { tick(batch); }, wants_epoch_end);
      session_.weights_changed();
      way_.course = report.course;
      batch_ = report.batch;
      return report;
    } catch (const CutShort&) {
      session_.weights_changed();
      static_cast<void>(session_.engine().take_totals());
      return std::nullopt;
    }
  }

  void tick(Index batch) {
    batch_ = batch;
    if (consult(batch < way_.course.pass.batches, [&] { fit_.tick(batch); }).to_stop_at_once)
      throw CutShort{};
  }

  /// Does some work that calls the caller back, and then finds everyone's wishes, if they matter.
  template <class Work>
  Wishes consult(bool they_matter, Work work) {
    const auto own_wishes = [&] {
      work();
      if (!they_matter) return Wishes{};
      if (!stopping_ && fit_.is_asked_to_stop()) stopping_.emplace();
      return Wishes{stopping_.has_value(), stopping_ && ranks_.leads() && is_overdue(),
                    is_save_due()};
    };
    const Wishes wishes = ranks_.together(own_wishes, Wishes::of_either);
    if (wishes.to_stop && !stopping_) stopping_.emplace();
    return wishes;
  }

  [[nodiscard]] bool saves() const { return options_.checkpoints && ranks_.leads(); }

  [[nodiscard]] bool is_overdue() const {
    constexpr double seconds_to_end_epoch = 1;
    // Epochs that are in no checkpoint can only be saved at the end of this one.
    return stopping_->seconds() > seconds_to_end_epoch && !has_unsaved_epochs();
  }

  [[nodiscard]] bool has_unsaved_epochs() const {
    return saves() && way_.course.epoch > saved_epoch_;
  }

  [[nodiscard]] bool is_save_due() const { return saves() && since_save_.seconds() >= pause_; }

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
  const Ranks& ranks_;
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
  double opening = 0;
  session.ranks().together([&] {
    opening = seconds_of([&] { session.engine(fit.demand()); });
    if (fit.validation()) session.engine(fit.validation()->data.features);
    // An engine that has no checkpoints says so before it trains.
    if (fit.options().checkpoints) static_cast<void>(session.engine().optimizer_state());
  });
  session.settle_device();
  fit.begin(opening + session.take_startup_seconds());
  try {
    Solo(fit).run();
  } catch (...) {
    fit.undo();
    throw;
  }
}

}  // namespace lamina
