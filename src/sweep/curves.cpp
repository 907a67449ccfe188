#include "lamina/curves.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include "base/fail.h"
#include "sweep/cross_validation.h"

namespace lamina {
namespace {

const char* const rows_setting = "rows";

/// In ascending order, each once.
std::set<Index> row_counts(std::span<const double> sizes, Index most, const SamplesState& samples) {
  constexpr Index usual_points = 6;
  // Enough to set one aside for stopping.
  const Index fewest_usual_rows =
      std::max<Index>(10, samples.has_classes() ? 2 * samples.outputs() : 0);
  std::set<Index> counts;
  for (Index point = 1; sizes.empty() && point <= usual_points; ++point)
    counts.insert(std::max(most * point / usual_points, std::min(fewest_usual_rows, most)));
  for (const double size : sizes) {
    require(size > 0 && (size <= 1 || size == std::floor(size)),
            "a size must be a share above 0 and up to 1, or a count of rows, not {}", size);
    require(size <= static_cast<double>(most),
            "a size of {} is over the {} rows that a fold trains on", size, most);
    counts.insert(
        std::max<Index>(std::llround(size <= 1 ? size * static_cast<double>(most) : size), 1));
  }
  return counts;
}

void refuse_test(const SweepOptions& options) {
  require(!options.test, "a curve has no winner to score the test samples");
}

/// The positions of the settings in which they differ.
std::vector<std::size_t> differences(const Variant& a, const Variant& b) {
  return std::views::iota(std::size_t{0}, a.settings.size()) |
         std::views::filter([&](std::size_t i) { return a.settings[i] != b.settings[i]; }) |
         std::ranges::to<std::vector>();
}

std::string varied_setting(const Grid& grid) {
  const Variant first = grid[0];
  std::set<std::size_t> varied;
  for (Index position = 1; position < static_cast<Index>(grid.size()) && varied.size() < 2;
       ++position)
    varied.insert_range(differences(first, grid[position]));
  require(!varied.empty(), "a validation curve needs a setting with alternatives");
  const auto name_at = [&](std::size_t i) { return first.settings[i].name; };
  require(varied.size() == 1, "a validation curve varies one setting, but {} and {} both vary",
          name_at(*varied.begin()), name_at(*varied.rbegin()));
  return name_at(*varied.begin());
}

}  // namespace

Curve learning_curve(const Samples& samples, const Variant& variant, const Design& design,
                     const SweepOptions& options, std::span<const double> sizes) {
  std::optional<CrossValidation> validation;
  Ranks(options.communicator).together([&] {
    refuse_test(options);
    check_sweep_size({}, options);
    require(!std::ranges::contains(variant.settings, rows_setting, &Setting::name),
            "a learning curve has a setting named '{}' of its own", rows_setting);
    validation.emplace(samples, design, options, variant);
    const std::set<Index> counts =
        row_counts(sizes, validation->folds().least_rows(), SamplesState::of(samples));
    check_sweep_size(Grid().add(rows_setting, std::vector<double>(std::from_range, counts)),
                     options);
    for (const Index rows : counts) {
      Variant point = variant;
      point.settings.insert(point.settings.begin(), {rows_setting, std::to_string(rows)});
      validation->enter(std::move(point), rows);
    }
  });
  Curve curve = {{}, rows_setting};
  curve.points = validation->run(curve);
  return curve;
}

Curve validation_curve(const Samples& samples, const Grid& grid, const Design& design,
                       const SweepOptions& options) {
  Curve curve;
  std::optional<CrossValidation> validation;
  Ranks(options.communicator).together([&] {
    refuse_test(options);
    check_sweep_size(grid, options);
    curve.setting = varied_setting(grid);
    validation.emplace(samples, design, options, grid[0]).enter(grid);
  });
  curve.points = validation->run(curve);
  return curve;
}

std::vector<Curve> validation_curves(const SweepResult& result) {
  if (result.ranking.empty()) return {};
  const Evaluation& best = result.ranking.front();
  std::vector<Curve> curves;
  curves.reserve(best.variant.settings.size());
  for (const Setting& setting : best.variant.settings)
    curves.push_back({static_cast<const Study&>(result), setting.name, {best}});
  for (const Evaluation& other : result.ranking) {
    const std::vector<std::size_t> differing = differences(best.variant, other.variant);
    if (differing.size() == 1) curves[differing.front()].points.push_back(other);
  }
  std::erase_if(curves, [](const Curve& curve) { return curve.points.size() == 1; });
  for (Curve& curve : curves) std::ranges::sort(curve.points, {}, &Evaluation::position);
  return curves;
}

}  // namespace lamina
