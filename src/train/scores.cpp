#include "lamina/scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "train/data_checks.h"
#include "train/totals.h"

namespace lamina {
namespace {

constexpr Index most_confused_classes = 1024;

/// Outputs, as the features of a model that passes them on, with their targets and weights.
class Scored {
 public:
  Scored(const Loss& loss, MatrixView outputs, MatrixView targets, MatrixView weights)
      : data{outputs, targets, weights}, job{Graph(outputs.cols, {Flatten{}}), loss} {
    check_data(job, data, "the data to score");
    require(outputs.memory == Memory::host, "scores need their data in host memory");
    for (Index row = 0; row < data.rows(); ++row) total_weight += weight(row);
    require(total_weight > 0, "every row has weight 0, so there is no score to take");
  }

  [[nodiscard]] double weight(Index row) const {
    return data.weights.empty() ? 1 : data.weights(row, 0);
  }

  DataView data;
  Job job;
  double total_weight = 0;
};

/// The mean of the values that there are.
class Mean {
 public:
  void add(std::optional<double> value) {
    sum_ += value.value_or(0);
    count_ += value ? 1 : 0;
  }
  [[nodiscard]] std::optional<double> value() const {
    return count_ > 0 ? std::optional(sum_ / count_) : std::nullopt;
  }

 private:
  double sum_ = 0;
  double count_ = 0;
};

/// The chance that a positive row outscores a negative one. Only the positives are sorted, so all
/// the classes together sort each row once.
template <class Score, class IsPositive>
std::optional<double> area_under_curve(const Scored& scored, Score score, IsPositive is_positive) {
  const Index rows = scored.data.rows();
  std::vector<std::pair<double, double>> positives;  // Score and weight, then weight up to there.
  for (Index row = 0; row < rows; ++row) {
    if (std::isnan(score(row))) return std::nullopt;
    if (is_positive(row)) positives.emplace_back(score(row), scored.weight(row));
  }
  std::ranges::sort(positives);
  double positive_weight = 0;
  for (auto& [value, weight] : positives) weight = positive_weight += weight;
  const auto weight_before = [&](auto at) {
    return at == positives.begin() ? 0 : (at - 1)->second;
  };

  double won = 0;
  double negative_weight = 0;
  for (Index row = 0; row < rows; ++row) {
    if (is_positive(row)) continue;
    const auto ties =
        std::ranges::equal_range(positives, score(row), {}, &std::pair<double, double>::first);
    const double lost = (weight_before(ties.begin()) + weight_before(ties.end())) / 2;
    won += scored.weight(row) * (positive_weight - lost);
    negative_weight += scored.weight(row);
  }
  if (positive_weight == 0 || negative_weight == 0) return std::nullopt;
  return won / (positive_weight * negative_weight);
}

/// Weights of rows by their true and their predicted class.
class Tally {
 public:
  explicit Tally(Index classes) : truths_(classes), guesses_(classes), hits_(classes) {
    if (classes <= most_confused_classes) confusion.assign(classes, std::vector<double>(classes));
  }

  /// A negative guess is no class.
  void add(Index truth, Index guess, double weight) {
    truths_[truth] += weight;
    if (guess < 0) return;
    guesses_[guess] += weight;
    if (guess == truth) hits_[truth] += weight;
    if (!confusion.empty()) confusion[truth][guess] += weight;
  }

  [[nodiscard]] double hits() const { return std::reduce(hits_.begin(), hits_.end()); }

  [[nodiscard]] std::optional<double> f1() const {
    Mean mean;
    for (std::size_t each = hits_.size() == 2 ? 1 : 0; each < hits_.size(); ++each) {
      const double both = truths_[each] + guesses_[each];
      if (both > 0) mean.add(2 * hits_[each] / both);
    }
    return mean.value();
  }

  std::vector<std::vector<double>> confusion;

 private:
  std::vector<double> truths_;
  std::vector<double> guesses_;
  std::vector<double> hits_;
};

ClassScores score_exclusive(const Scored& scored) {
  const MatrixView logits = scored.data.features;
  const auto label = [&](Index row) { return static_cast<Index>(scored.data.targets(row, 0)); };
  Tally tally(logits.cols);
  // For each row, its largest logit and the log of Σ exp(logit - largest). Kept apart, they still
  // rank rows whose probabilities all round to 1.
  std::vector<std::pair<double, double>> norms(logits.rows);
  const auto log_chance = [&](Index row, Index col) {
    return logits(row, col) - norms[row].first - norms[row].second;
  };
  double loss = 0;
  for (Index row = 0; row < logits.rows; ++row) {
    const float* values = logits.data + row * logits.stride;
    const Index best = std::max_element(values, values + logits.cols) - values;
    double rest = values[best] * 0.0;
    for (Index col = 0; col < logits.cols; ++col)
      rest += col == best ? 0 : std::exp(double{values[col]} - values[best]);
    norms[row] = {values[best], std::log1p(rest)};
    tally.add(label(row), std::isnan(rest) ? -1 : best, scored.weight(row));
    loss -= scored.weight(row) * log_chance(row, label(row));
  }
  Mean auc;
  for (Index col = logits.cols == 2 ? 1 : 0; col < logits.cols; ++col) {
    auc.add(area_under_curve(
        scored, [&](Index row) { return log_chance(row, col); },
        [&](Index row) { return label(row) == col; }));
  }
  return {tally.hits() / scored.total_weight, loss / scored.total_weight, auc.value(), tally.f1(),
          std::move(tally.confusion)};
}

ClassScores score_independent(const Scored& scored) {
  const MatrixView logits = scored.data.features;
  const MatrixView targets = scored.data.targets;
  const double terms = scored.total_weight * static_cast<double>(logits.cols);
  ClassScores scores;
  Mean auc;
  Mean f1;
  for (Index col = 0; col < logits.cols; ++col) {
    const auto logit = [&](Index row) { return double{logits(row, col)}; };
    const auto is_yes = [&](Index row) { return targets(row, col) > 0.5f; };
    Tally tally(2);
    for (Index row = 0; row < logits.rows; ++row) {
      const double x = logit(row);
      tally.add(is_yes(row) ? 1 : 0, std::isnan(x) ? -1 : Index{x > 0}, scored.weight(row));
      const double loss =
          std::max(x, 0.0) - x * targets(row, col) + std::log1p(std::exp(-std::abs(x)));
      scores.log_loss += scored.weight(row) * loss;
    }
    scores.accuracy += tally.hits();
    auc.add(area_under_curve(scored, logit, is_yes));
    f1.add(tally.f1());
    if (logits.cols == 1) scores.confusion = std::move(tally.confusion);
  }
  scores.accuracy /= terms;
  scores.log_loss /= terms;
  scores.auc = auc.value();
  scores.f1 = f1.value();
  return scores;
}

}  // namespace

ClassScores score_classes(const Loss& loss, MatrixView logits, MatrixView targets,
                          MatrixView weights) {
  require(classifies(loss), "{} has no classes to score", name(loss));
  const Scored scored(loss, logits, targets, weights);
  return std::holds_alternative<CrossEntropy>(loss) ? score_exclusive(scored)
                                                    : score_independent(scored);
}

ValueScores score_values(MatrixView estimates, MatrixView targets, MatrixView weights) {
  const Scored scored(MSE{}, estimates, targets, weights);
  double squares = 0;
  double distances = 0;
  for (Index row = 0; row < targets.rows; ++row) {
    for (Index col = 0; col < targets.cols; ++col) {
      const double error = double{estimates(row, col)} - targets(row, col);
      squares += scored.weight(row) * error * error;
      distances += scored.weight(row) * std::abs(error);
    }
  }
  const double terms = scored.total_weight * static_cast<double>(targets.cols);
  const Metrics metrics = metrics_of(scored.job, {squares, terms, squares, terms},
                                     target_variance(scored.job, {scored.data}));
  return {metrics.loss, distances / terms, metrics.r2};
}

}  // namespace lamina
