#include "diagnosis/trend.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>
#include <vector>

#include "base/arithmetic.h"

namespace lamina::diagnostics {
namespace {

using Curve = std::span<const double>;

/// Of about a hundred evenly spread values at the most.
double median(Curve values) {
  auto some = values | std::views::stride(ceil_div(std::ssize(values), 101)) |
              std::ranges::to<std::vector>();
  std::ranges::sort(some);
  return std::midpoint(some[(some.size() - 1) / 2], some[some.size() / 2]);
}

/// How far an epoch's loss lies from the line through those beside it.
double jitter(Curve losses) {
  std::vector<double> bends;
  for (const auto [a, b, c] : losses | std::views::adjacent<3>)
    bends.push_back(std::abs(b - (a + c) / 2));
  return bends.empty() ? 0 : median(bends);
}

Ending ending(Curve losses) {
  const std::size_t run = std::max<std::size_t>(1, losses.size() / 10);
  const auto back = [&](std::size_t runs) {
    return losses.last(std::min(runs * run, losses.size()));
  };
  // The few epochs of a short fit bend because it is learning.
  const double noise = losses.size() < 10 ? 0 : 5 * jitter(back(std::max<std::size_t>(2, 5 / run)));
  return {static_cast<Index>(run), median(back(3).first(run)), median(back(2).first(run)),
          median(back(1)), noise / std::sqrt(std::min(static_cast<double>(run), 101.0))};
}

Relapse relapse(Curve train, Curve validation) {
  const std::size_t run = std::max<std::size_t>(1, train.size() / 50);
  const auto at = [&](Curve losses, std::size_t end) {
    return median(losses.first(end).last(run));
  };
  std::size_t best = train.size();
  double lowest = at(validation, best);
  for (std::size_t end = run; end < train.size(); end += run) {
    if (const double loss = at(validation, end); loss < lowest)
      std::tie(best, lowest) = std::pair(end, loss);
  }
  const auto best_epoch = std::ranges::min_element(validation) - validation.begin() + 1;
  return {best_epoch, lowest, std::min(validation.back(), at(validation, train.size())),
          at(train, best), at(train, train.size())};
}

}  // namespace

Trend Trend::of(const History& history) {
  std::vector<double> train;
  std::vector<double> validation;
  for (const Epoch& epoch : history.epochs) {
    if (!std::isfinite(epoch.train.loss)) break;
    train.push_back(epoch.train.loss);
    if (epoch.validation && std::isfinite(epoch.validation->loss))
      validation.push_back(epoch.validation->loss);
  }
  const Index epochs = std::ssize(train);
  if (epochs < 2) return {};
  const Index kept = history.kept_epoch > 0 ? std::min(history.kept_epoch, epochs) : epochs;
  const bool validates = validation.size() == train.size();
  Trend trend;
  if (validates)
    trend.relapse = diagnostics::relapse(Curve(train).first(kept), Curve(validation).first(kept));
  trend.went_back = goes_back(kept, epochs);
  trend.train = ending(train);
  if (validates) trend.validation = ending(validation);
  if (trend.validation && trend.went_back)
    trend.overrun = Gap{ending(train).last, trend.validation->last};
  return trend;
}

}  // namespace lamina::diagnostics
