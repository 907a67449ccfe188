#include "trials.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <limits>
#include <numeric>
#include <print>
#include <utility>

namespace tutorials {
namespace {

/// fit_all takes one data set, and a list of its rows for each candidate.
Dataset stacked(const std::vector<Trial>& trials) {
  Index rows = 0;
  for (const Trial& trial : trials) rows += trial.train.features.rows();
  const Dataset& first = trials.front().train;
  Dataset all = {Matrix(rows, first.features.cols()), Matrix(rows, first.targets.cols())};
  float* features = all.features.data();
  float* targets = all.targets.data();
  for (const Trial& trial : trials) {
    features = std::ranges::copy(trial.train.features.values(), features).out;
    targets = std::ranges::copy(trial.train.targets.values(), targets).out;
  }
  return all;
}

Run scored(Model model, const Trial& trial, const FitResult& result) {
  if (result.failure && result.failure->kind() != ErrorKind::diverged) throw Error(*result.failure);
  const Metrics lost = {.loss = std::numeric_limits<double>::infinity()};
  if (result.failure) return {std::move(model), lost, lost};
  const Predictor predictor(model);
  return {std::move(model), predictor.evaluate(trial.train), predictor.evaluate(trial.test),
          result.history.epochs.front().train.loss};
}

}  // namespace

Trial::Trial(const DataView& train_rows, const DataView& test_rows, Candidate model)
    : train{Matrix(train_rows.features), Matrix(train_rows.targets)},
      test{Matrix(test_rows.features), Matrix(test_rows.targets)},
      candidate(std::move(model)) {}

Runs repeat(const std::function<Trial(std::uint64_t seed)>& make_trial, std::uint64_t seeds) {
  std::vector<Trial> trials;
  trials.reserve(seeds);
  for (std::uint64_t seed = 0; seed < seeds; ++seed) trials.push_back(make_trial(seed));
  const Dataset data = stacked(trials);
  std::vector<Index> rows(data.features.rows());
  std::ranges::iota(rows, 0);

  std::vector<Candidate> candidates;
  std::span<const Index> unclaimed = rows;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    Candidate& candidate = candidates.emplace_back(trials[seed].candidate);
    candidate.seed = seed;
    candidate.train_rows = unclaimed.first(trials[seed].train.features.rows());
    unclaimed = unclaimed.subspan(candidate.train_rows.size());
  }
  const std::vector<FitResult> results = fit_all(candidates, data);

  Runs runs;
  for (std::uint64_t seed = 0; seed < seeds; ++seed)
    runs.push_back(scored(std::move(candidates[seed].model), trials[seed], results[seed]));
  return runs;
}

Figure each(const Runs& runs, const std::function<double(const Run&)>& measure) {
  Figure figure(runs.size());
  std::ranges::transform(runs, figure.begin(), measure);
  return figure;
}

Figure train_loss(const Runs& runs) {
  return each(runs, [](const Run& run) { return run.train.loss; });
}

Figure test_loss(const Runs& runs) {
  return each(runs, [](const Run& run) { return run.test.loss; });
}

Figure minus(Figure figure, const Figure& other) {
  std::ranges::transform(figure, other, figure.begin(), std::minus());
  return figure;
}

double median(Figure figure) {
  std::ranges::sort(figure);
  return (figure[(figure.size() - 1) / 2] + figure[figure.size() / 2]) / 2;
}

double show(const std::string& name, const Figure& figure) {
  const double middle = median(figure);
  const auto [lowest, highest] = std::ranges::minmax(figure);
  if (figure.size() == 1) {
    std::println("{:<50} = {:.6g}", name, middle);
  } else {
    std::println("{:<50} = {:<12.6g} from {:<12.6g} to {:.6g}", name, middle, lowest, highest);
  }
  return middle;
}

void show_losses(const std::string& name, const Runs& runs) {
  show(name + ": training loss", train_loss(runs));
  show(name + ": test loss", test_loss(runs));
}

void save(const Plot& plot, const std::string& name) {
  save_svg(plot, name + ".svg");
  std::println("wrote {}.svg", name);
}

double norm(std::span<const float> values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

Dataset read_csv(const std::string& path, const std::string& target) {
  const Labelled table = {read_table(path), {target}};
  if (table.table.rows() != 1000) throw std::invalid_argument(path + " must have 1,000 rows");
  return infer_schema(table).encode(table);
}

std::string argument(int argc, char** argv, const std::string& what) {
  if (argc < 2) throw std::invalid_argument("give as an argument " + what);
  return argv[1];
}

Index count(const std::string& text, Index most) {
  Index number = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number < 1 || number > most)
    throw std::invalid_argument(std::format("'{}' is not a number from 1 to {}", text, most));
  return number;
}

int complain(const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}

}  // namespace tutorials
