#include <algorithm>
#include <cmath>
#include <ranges>

#include "commands.h"
#include "experiment.h"
#include "review.h"
#include "scorecard.h"
#include "standings.h"

namespace lamina::cli {
namespace {

struct SweepSettings : ExperimentSettings {
  Review review;
};

void declare_sweep(CLI::App& app, SweepSettings& s) {
  s.declare(app);
  app.add_option("--out", s.fit.out, "Save the winner here, trained again on all the rows")
      ->type_name("FILE");
  s.review.declare(app);
  app.footer(
      "{a|b|c} inside a value means each alternative in turn:\n"
      "  --layers \"16,{relu|tanh},8,{relu|tanh},out\" --lr \"{0.01|0.001}\"");
}

Scores score_winner(const Winner& winner, const std::optional<Samples>& test) {
  const Model& model = winner.model;
  const Predictor predictor(model, {winner.placement.device, winner.placement.precision});
  Scores cards = {{"train", {model, predictor, winner.train}}};
  if (test) cards.push_back({"test", {model, predictor, test->encoded_for(model, *model.loss())}});
  return cards;
}

/// How many of the others are within one standard error of the first.
Index rivals_of_first(std::span<const Evaluation> ranking, Index folds) {
  const Spread best = ranking.front().validation.score;
  // Repeats score the same rows again, so only the folds count as samples.
  const double error = best.deviation / std::sqrt(static_cast<double>(folds));
  return std::ranges::count_if(ranking.subspan(1), [&](const Evaluation& other) {
    return std::abs(other.validation.score.mean - best.mean) <= error;
  });
}

Json sweep_json(const SweepResult& result, const Scores& cards) {
  Json json = to_json(static_cast<const Study&>(result));
  json["results"] = Json::array();
  for (const Evaluation& each : result.ranking)
    json["results"].push_back(to_json(each, result.criterion));
  if (!result.winner) return json;
  json["winner"] = {{"options", to_json(result.ranking.front().variant)},
                    {"layers", to_string(result.winner->model.layers())},
                    {"steps", result.winner->history.steps},
                    {"kept_epoch", result.winner->history.kept_epoch}};
  for (const auto& [part, card] : cards) json[part] = card.json();
  return json;
}

void print_sweep(const SweepResult& result, const Scores& cards, const std::string& out) {
  constexpr std::size_t most_shown = 40;
  const std::span<const Evaluation> ranking = result.ranking;
  const auto shown = ranking.first(std::min(ranking.size(), most_shown));
  fmt::print("{}", table_of(shown, result.criterion, true));
  if (const auto rest = ranking.subspan(shown.size()); !rest.empty()) {
    fmt::print(
        "and {} more, of which {} failed; --json lists all\n", rest.size(),
        std::ranges::count_if(rest, [](const auto& each) { return each.failure.has_value(); }));
  }
  fmt::print("\n{}\n", describe(result));
  if (!result.winner) {
    if (result.stopped)
      fmt::print("stopped early: only finished variants are ranked, and none is saved\n");
    return;
  }

  const Winner& winner = *result.winner;
  if (ranking.size() > 1) fmt::print("{:<12}{}\n", "best", as_options(ranking.front().variant));
  if (const Index rivals = rivals_of_first(ranking, result.folds); rivals > 0 && result.folds > 1)
    fmt::print("{:<12}the next {} within one standard error of it\n", "",
               rivals == 1 ? "is" : fmt::format("{} are", rivals));
  fmt::print("{:<12}{} on {} rows; kept epoch {} of {}\n", "refitted",
             to_string(winner.model.layers()), winner.train.features.rows(),
             winner.history.kept_epoch, winner.history.epochs.size());
  for (const auto& [part, card] : cards) fmt::print("{:<12}{}\n", part, card.line());
  if (cards.size() > 1) fmt::print("{}", cards.back().second.confusion());
  if (!out.empty()) fmt::print("{:<12}{}\n", "saved", out);
}

void run_sweep(const SweepSettings& s) {
  if (!s.fit.out.empty()) check_writable(s.fit.out, s.fit.data.paths());
  s.review.check(s.fit, {s.fit.out});
  const Experiment experiment(s);
  const SweepResult result =
      sweep(experiment.samples(), experiment.grid(), experiment.design(), experiment.options());
  if (!leads()) return;

  Scores cards;
  if (result.winner) {
    if (!s.fit.out.empty()) result.winner->model.save(s.fit.out);
    cards = score_winner(*result.winner, experiment.options().test);
  }
  const auto diagnosis = s.review.diagnose(result, experiment, cards);
  if (s.json) {
    Json json = sweep_json(result, cards);
    add_to(json, diagnosis);
    print(json);
  } else {
    print_sweep(result, cards, s.fit.out);
    print(diagnosis);
  }
  s.review.report(s.fit, experiment, result, cards, diagnosis);
  conclude(result, result.ranking);
}

}  // namespace

void add_sweep(CLI::App& app) {
  add_command(app, "sweep", "Rank alternatives by cross-validation, and train the best",
              declare_sweep, run_sweep);
}

}  // namespace lamina::cli
