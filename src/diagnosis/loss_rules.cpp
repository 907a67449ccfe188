#include <algorithm>
#include <cmath>

#include "base/figures.h"
#include "diagnosis/rules.h"

namespace lamina::diagnostics {
namespace {

constexpr double no_skill = 0.02;

bool misses_pattern(const Evidence& evidence) {
  constexpr double beyond_chance = 25;  // Chance gives a share of about 2 / rows.
  const Pattern& pattern = evidence.pattern;
  return pattern.of_error >= 0.25 && pattern.of_baseline >= 0.05 &&
         pattern.of_error * static_cast<double>(pattern.rows) >= beyond_chance;
}

bool is_falling(const Ending& ending) { return ending.fall() > ending.noise; }

bool was_learning_fast(const Evidence& evidence) {
  const Trend& trend = evidence.trend;
  const auto falls_fast = [&](const Ending& ending) {
    return ending.fall() >= 0.015 * evidence.train.constant && ending.fall() >= 0.02 * ending.last;
  };
  return trend.train && !trend.went_back && is_falling(*trend.train) && falls_fast(*trend.train) &&
         (!trend.validation || falls_fast(*trend.validation));
}

/// Whether as many epochs again would take up the missed pattern, if the fall goes on slowing as
/// it has.
bool would_catch_up(const Evidence& evidence) {
  const auto& ending = evidence.trend.train;
  if (!ending || evidence.trend.went_back || !is_falling(*ending)) return false;
  const double fall_before = ending->earlier - ending->before;
  const double pace = fall_before > ending->noise ? ending->fall() / fall_before : 1;
  double to_come = 0;
  for (Index run = 1; run <= evidence.epochs / ending->epochs; ++run)
    to_come += ending->fall() * std::pow(pace, run);
  return to_come >= evidence.pattern.of_error * evidence.train.model;
}

/// A loss that is leaving a plateau falls slowly, but ever faster.
bool is_gathering_pace(const Ending& ending) {
  const double fall_before = ending.earlier - ending.before;
  return fall_before > ending.noise && ending.fall() > 1.05 * fall_before &&
         ending.fall() > 0.001 * ending.last;
}

/// Whether early stopping ended a fit on its first plateau, as it was steadily working its way off.
bool was_cut_short(const Evidence& evidence) {
  const auto& ending = evidence.trend.train;
  return evidence.trend.went_back && has_stalled(evidence) && misses_pattern(evidence) &&
         is_falling(*ending) && ending->fall() > 1e-4 * ending->last &&
         ending->fall() >= 0.9 * (ending->earlier - ending->before);
}

/// A sweep's winner has no validation loss of its own, so the folds' models give both.
Gap gap_of(const Evidence& evidence) {
  return {evidence.folds_train_loss.value_or(evidence.train.model), evidence.validation->model};
}

/// Validation rows may simply hold wilder targets, which the baseline would show too.
bool does_worse_on_new_rows(const Evidence& evidence) {
  const Losses train = {gap_of(evidence).train, evidence.train.constant};
  const Losses& held = *evidence.validation;
  return train.skill() >= no_skill && held.model >= 1.3 * train.model &&
         1 - held.skill() >= 1.3 * (1 - train.skill());
}

bool has_relapsed(const Evidence& evidence) {
  const auto& relapse = evidence.trend.relapse;
  if (!relapse || !does_worse_on_new_rows(evidence)) return false;
  const double rise = relapse->kept - relapse->best;
  return rise >= 0.2 * relapse->best && rise >= 0.05 * evidence.validation->constant &&
         relapse->train_kept < relapse->train_at_best;
}

bool has_dropout(const Model& model) {
  return std::ranges::any_of(model.layers(), [](const Layer& layer) {
    const auto* dropout = std::get_if<Dropout>(&layer);
    return dropout != nullptr && dropout->rate > 0;
  });
}

/// As a share of the baseline.
double least_gap(const Evidence& evidence) {
  // A network with dropout is larger than its data needs on purpose, and keeps a gap at its best.
  if (has_dropout(evidence.model)) return 0.35;
  // The folds' models had fewer rows than the winner.
  return evidence.folds_train_loss ? 0.15 : 0.075;
}

bool is_wide(const Evidence& evidence, Gap gap) {
  return does_worse_on_new_rows(evidence) && gap.validation >= 1.5 * gap.train &&
         gap.validation - gap.train >= least_gap(evidence) * evidence.validation->constant;
}

bool is_beyond_chance(const Evidence& evidence, Gap gap) {
  // A few rows also understate their own spread.
  const double errors = 2 + 80 / static_cast<double>(evidence.validation_rows);
  return std::log(gap.validation / gap.train) >=
         errors * std::hypot(evidence.train_error, evidence.validation_error);
}

bool has_wide_gap(const Evidence& evidence) {
  return is_wide(evidence, gap_of(evidence)) && is_beyond_chance(evidence, gap_of(evidence));
}

/// Whether early stopping left a gap, and the epochs that it threw away show that it is no chance.
bool went_on_to_overfit(const Evidence& evidence) {
  const auto& end = evidence.trend.overrun;
  const Gap kept = gap_of(evidence);
  return end && !has_dropout(evidence.model) && end->validation > kept.validation &&
         kept.validation - kept.train >= 0.05 * evidence.validation->constant &&
         is_wide(evidence, *end) && is_beyond_chance(evidence, *end);
}

std::string describe_gap(const Evidence& evidence) {
  const auto [train, validation] = gap_of(evidence);
  if (evidence.folds_train_loss) {
    return fmt::format(
        "In the sweep, its fits had a loss of {} on their training rows, but {} on the rows held "
        "out.",
        figure(train), figure(validation));
  }
  return fmt::format("Its loss is {} on {}, but {} on {}.", figure(train),
                     counted(evidence.rows.rows(), "training row"), figure(validation),
                     counted(evidence.validation_rows, "validation row"));
}

/// What the history says of a fit that fell short, as the first thing to try.
std::string_view hindrance(const Evidence& evidence) {
  const auto& ending = evidence.trend.train;
  if (ending && ending->noise > 0.2 * ending->last)
    return "The loss jumps about, so first lower the learning rate or enlarge the batches. ";
  if (evidence.kept_epoch > 0 && 4 * evidence.kept_epoch < evidence.epochs)
    return "Early stopping kept an early epoch, so first raise the patience or validate on more "
           "rows. ";
  return {};
}

}  // namespace

bool has_stalled(const Evidence& evidence) { return evidence.train.skill() < no_skill; }

bool fits_poorly(const Evidence& evidence) {
  return has_stalled(evidence) || misses_pattern(evidence);
}

bool has_doubtful_gap(const Evidence& evidence) {
  return evidence.validation && is_wide(evidence, gap_of(evidence)) && !overfitting(evidence);
}

Verdict diverged(const Evidence& evidence) {
  if (!evidence.failure && std::isfinite(evidence.train.model)) return {};
  return Finding{
      Problem::diverged, "Training diverged.",
      evidence.failure ? fmt::format("The fit ended with: {}.", evidence.failure->what())
                       : "The loss on the training rows is not finite.",
      "Divide the learning rate by ten, standardise the data, or clip the gradient's norm."};
}

Verdict no_better_than_mean(const Evidence& evidence) {
  const bool stalled = has_stalled(evidence);
  const auto& held = evidence.validation;
  // A few validation rows can lose to the baseline by chance.
  const bool fails_anew = held && held->constant > 0 && held->skill() <= 0 &&
                          (evidence.train.skill() < 0.1 || has_wide_gap(evidence));
  if (!stalled && !fails_anew) return {};
  const Losses& losses = stalled ? evidence.train : *held;
  return Finding{
      Problem::no_better_than_mean,
      fmt::format("The model does little or no better than always predicting {}.",
                  evidence.baseline),
      fmt::format("Its {} loss is {}, and {} would give {}.", stalled ? "training" : "validation",
                  figure(losses.model), evidence.baseline, figure(losses.constant)),
      misses_pattern(evidence)
          ? "The features do hold a pattern, since rows that are alike have like errors. Act on "
            "the other findings first, then try a learning rate ten times higher or lower."
          : "Check that the features bear on the target, and that each row has its own target. "
            "Then try standardised data, and a learning rate ten times higher or lower."};
}

Verdict not_converged(const Evidence& evidence) {
  const auto& train = evidence.trend.train;
  if (was_cut_short(evidence)) {
    return Finding{Problem::not_converged,
                   "The model has not converged yet: early stopping ended it too soon.",
                   fmt::format("It kept epoch {} of {}, when the training loss was still falling "
                               "steadily, from {} to {} at the end.",
                               grouped(evidence.kept_epoch), grouped(evidence.epochs),
                               figure(train->before, 5), figure(train->last, 5)),
                   "Raise the patience or set it to 0, or raise the learning rate."};
  }
  if (!train || evidence.trend.went_back || !is_falling(*train)) return {};
  const bool promising = (misses_pattern(evidence) && would_catch_up(evidence)) ||
                         (fits_poorly(evidence) && is_gathering_pace(*train));
  if (!was_learning_fast(evidence) && !promising) return {};
  return Finding{
      Problem::not_converged, "The model has not converged yet: it was still learning at the end.",
      fmt::format("Over the last {}, the training loss fell from {} to {}{}.",
                  train->epochs == 1 ? "epoch"
                                     : fmt::format("{} of {} epochs", grouped(train->epochs),
                                                   grouped(evidence.epochs)),
                  figure(train->before, 4), figure(train->last, 4),
                  is_gathering_pace(*train) ? ", and faster than before" : ""),
      fmt::format("Train for {} epochs or more, or raise the learning rate.",
                  grouped(3 * evidence.epochs))};
}

Verdict underfitting(const Evidence& evidence) {
  if (!misses_pattern(evidence) || would_catch_up(evidence) || was_cut_short(evidence) ||
      was_learning_fast(evidence))
    return {};
  return Finding{
      Problem::underfitting, "The model underfits: it misses a pattern in its own training rows.",
      fmt::format("Its training loss is {}, against {} for {}. What is left is not noise: {} of a "
                  "row's error can be told from the errors of the rows most like it.",
                  figure(evidence.train.model), figure(evidence.train.constant), evidence.baseline,
                  percent(evidence.pattern.of_error)),
      fmt::format("{}Widen the hidden layers or add one, and lower any dropout or weight decay. If "
                  "that changes nothing, train for longer. More rows will not help.",
                  hindrance(evidence))};
}

Verdict overfitting(const Evidence& evidence) {
  if (!evidence.validation) return {};
  const bool relapsed = has_relapsed(evidence);
  const bool went_on = went_on_to_overfit(evidence);
  if (!relapsed && !went_on && !has_wide_gap(evidence)) return {};
  Finding finding = {
      Problem::overfitting,
      "The model overfits: it does much better on its training rows than on new ones.",
      describe_gap(evidence),
      "Train on more rows if you can. Otherwise add weight decay or dropout, or use a smaller "
      "network."};
  if (const auto& end = evidence.trend.overrun; end && went_on) {
    finding.evidence +=
        fmt::format(" Early stopping kept epoch {}; by epoch {}, the two had parted to {} and {}.",
                    grouped(evidence.kept_epoch), grouped(evidence.epochs), figure(end->train),
                    figure(end->validation));
  }
  if (!relapsed) return finding;
  const Relapse& relapse = *evidence.trend.relapse;
  finding.evidence += fmt::format(" The validation loss was down to {} near epoch {}, and rose.",
                                  figure(relapse.best), grouped(relapse.best_epoch));
  finding.advice.insert(0, "Stop early, by setting a patience. ");
  return finding;
}

}  // namespace lamina::diagnostics
