#include "lamina/sweep.h"

#include <cmath>
#include <string>

#include "base/fail.h"
#include "sweep/cross_validation.h"
#include "sweep/ranking.h"

namespace lamina {
namespace {

/// In full, as long as a double holds it exactly.
std::string count_text(double count) {
  if (!std::isfinite(count)) return "over 1e+308";
  return count < 0x1p53 ? fmt::format("{:.0f}", count) : fmt::format("{:.3g}", count);
}

/// Each variant in turn, until one comes through its final fit.
void refit_best(const CrossValidation& validation, SweepResult& result) {
  for (Evaluation& best : result.ranking) {
    if (best.failure) break;
    try {
      result.winner = validation.refit(best);
      result.stopped = result.winner->history.stopped;
      break;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::device) throw;
      best.failure = Error(error.kind(), fmt::format("on all the rows, {}", error.what()));
      summarise(best);
    }
  }
  rank(result.ranking, result.criterion);
}

}  // namespace

void check_sweep_size(const Grid& grid, const SweepOptions& options) {
  const Index folds = Folds::count_for(options);
  require(options.repeats >= 1, "there must be at least 1 repeat, not {}", options.repeats);
  const double models =
      grid.size() * static_cast<double>(folds) * static_cast<double>(options.repeats);
  require(models <= SweepOptions::most_models,
          "the sweep has {} models (variants: {}, folds: {}, repeats: {}), and the limit is {}; "
          "vary fewer settings at a time",
          count_text(models), count_text(grid.size()), folds, options.repeats,
          SweepOptions::most_models);
}

SweepResult sweep(const Samples& samples, const Grid& grid, const Design& design,
                  const SweepOptions& options) {
  const Ranks ranks(options.communicator);
  std::optional<CrossValidation> validation;
  ranks.together([&] {
    check_sweep_size(grid, options);
    require(options.refit || !options.test, "only a winner that is refitted can be tested");
    validation.emplace(samples, design, options, grid[0]).enter(grid);
  });
  SweepResult result;
  result.ranking = validation->run(result);
  rank(result.ranking, result.criterion);
  if (options.refit && !result.stopped && ranks.leads()) refit_best(*validation, result);
  result.seconds = validation->seconds();
  return result;
}

}  // namespace lamina
