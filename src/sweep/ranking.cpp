#include "sweep/ranking.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <tuple>

#include "base/names.h"

namespace lamina {
namespace {

constexpr std::array<std::string_view, 5> criterion_names = {"auto", "loss", "mse", "log_loss",
                                                             "accuracy"};

/// Absent if any fit lacks the value.
template <class Get>
std::optional<Spread> spread_of(std::span<const FoldScores> fits, Get get) {
  const auto count = static_cast<double>(fits.size());
  double sum = 0;
  for (const FoldScores& fit : fits) {
    const std::optional<double> value = std::invoke(get, fit);
    if (!value) return std::nullopt;
    sum += *value;
  }
  const double mean = sum / count;
  double squares = 0;
  for (const FoldScores& fit : fits)
    squares += std::pow(std::optional<double>(std::invoke(get, fit)).value_or(mean) - mean, 2);
  return Spread{mean, std::sqrt(squares / std::max(count - 1, 1.0))};
}

ScoreSummary summary_of(std::span<const FoldScores> fits, Metrics FoldScores::* part,
                        double FoldScores::* score) {
  ScoreSummary summary = {spread_of(fits, score).value_or(Spread{})};
  const auto fill = [&](auto metric) {
    if (const auto spread =
            spread_of(fits, [&](const FoldScores& fit) { return fit.*part.*metric; })) {
      summary.mean.*metric = spread->mean;
      summary.deviation.*metric = spread->deviation;
    }
  };
  fill(&Metrics::loss);
  for (const auto metric : {&Metrics::accuracy, &Metrics::mse, &Metrics::r2}) fill(metric);
  return summary;
}

}  // namespace

Criterion parse_criterion(std::string_view text) {
  return static_cast<Criterion>(find_name(criterion_names, text, "criterion"));
}

std::string_view name(Criterion criterion) {
  return criterion_names.at(static_cast<std::size_t>(criterion));
}

void summarise(Evaluation& evaluation) {
  const std::vector<FoldScores>& fits = evaluation.fits;
  if (evaluation.failure) {
    evaluation.train = evaluation.validation = {{NAN, NAN}, {NAN}, {NAN}};
    return;
  }
  evaluation.train = summary_of(fits, &FoldScores::train, &FoldScores::train_score);
  evaluation.validation = summary_of(fits, &FoldScores::validation, &FoldScores::validation_score);
}

void rank(std::span<Evaluation> evaluations, Criterion criterion) {
  const double sign = criterion == Criterion::accuracy ? -1 : 1;
  std::ranges::sort(evaluations, {}, [&](const Evaluation& each) {
    if (each.failure) return std::tuple(true, 0.0, 0.0, each.position);
    return std::tuple(false, sign * each.validation.score.mean, each.validation.mean.loss,
                      each.position);
  });
}

}  // namespace lamina
