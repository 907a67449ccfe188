// A sweep's ranking, and learning and validation curves.

#include <algorithm>
#include <functional>
#include <ranges>

#include "base/figures.h"
#include "base/names.h"
#include "plot/chart.h"
#include "report/sections.h"

namespace lamina {
namespace report {
namespace {

using plot::append;
using plot::escaped;

std::string label_of(Criterion criterion) {
  std::string label(name(criterion));
  std::ranges::replace(label, '_', ' ');
  return label;
}

bool has_score(const Evaluation& evaluation) { return !evaluation.failure; }

std::string fits_of(const Study& study) {
  return counted(study.folds, "fold") +
         (study.repeats > 1 ? " × " + counted(study.repeats, "seed") : "");
}

/// One figure of each evaluation, and its name.
struct Quantity {
  std::string label;
  std::function<Spread(const ScoreSummary&)> of;
};

Quantity score_by(Criterion criterion) { return {label_of(criterion), &ScoreSummary::score}; }

/// Accuracy or R², which say more to a reader than a loss does.
Quantity plain_score(const Metrics& like) {
  const auto member = like.accuracy ? &Metrics::accuracy : &Metrics::r2;
  return {like.accuracy ? "accuracy" : "R²", [member](const ScoreSummary& summary) {
            return Spread{(summary.mean.*member).value_or(NAN),
                          (summary.deviation.*member).value_or(0)};
          }};
}

/// Training and validation scores, with `x` for each evaluation.
void add_scores(Plot& plot, std::span<const Evaluation> evaluations, const std::vector<double>& x,
                Series::Style style, const Quantity& quantity) {
  plot::Extent extent;
  for (const auto& [name, part] : {std::pair("training", &Evaluation::train),
                                   std::pair("validation", &Evaluation::validation)}) {
    Series& series = plot.series.emplace_back(name, x, std::vector<double>(), style);
    for (const Evaluation& evaluation : evaluations) {
      const Spread score = quantity.of(evaluation.*part);
      extent.include(series.y.emplace_back(evaluation.failure ? NAN : score.mean));
      series.spread.push_back(score.deviation);
    }
  }
  plot.y = {quantity.label, spans_decades(extent.low, extent.high)};
}

Plot curve_plot(const Curve& curve, const Quantity& quantity) {
  const std::string setting = curve.setting == "rows" ? "training rows" : curve.setting;
  Plot plot = {fmt::format("{} against {}", quantity.label, setting), {setting}};
  if (char& first = plot.title.front(); first >= 'a') first += 'A' - 'a';
  std::vector<Evaluation> points = curve.points;
  const auto number = [&](const Evaluation& point) {
    return parse_number<double>(point.variant[curve.setting]).value_or(NAN);
  };
  const bool numeric = std::ranges::all_of(
      points, [&](const Evaluation& point) { return std::isfinite(number(point)); });
  if (numeric) std::ranges::stable_sort(points, {}, number);
  auto x = points | std::views::transform(number) | std::ranges::to<std::vector>();
  // 0, 0.001, 0.01 and 0.1 fit neither kind of axis, so they are spaced evenly.
  const bool uneven = numeric && x.size() > 2 && x[0] == 0 && spans_decades(x[1], x.back());
  if (numeric && !uneven) {
    plot.x.logarithmic = !x.empty() && spans_decades(x.front(), x.back());
  } else {
    x.assign_range(std::views::iota(0UZ, x.size()));
    for (const Evaluation& point : points) plot.x.names.push_back(point.variant[curve.setting]);
  }
  add_scores(plot, points, x, numeric ? Series::Style::line_and_points : Series::Style::points,
             quantity);
  return plot;
}

/// The positions of the settings that differ among the variants or, if none does, of all.
std::vector<std::size_t> telling_settings(std::span<const Evaluation> ranking) {
  const std::vector<Setting>& first = ranking.front().variant.settings;
  const auto all = std::views::iota(0uz, first.size());
  const auto varied = all | std::views::filter([&](std::size_t i) {
                        return std::ranges::any_of(ranking, [&](const Evaluation& other) {
                          return other.variant.settings.at(i) != first[i];
                        });
                      }) |
                      std::ranges::to<std::vector>();
  return varied.empty() ? std::ranges::to<std::vector>(all) : varied;
}

/// A table of the best variants, and of the first that failed.
class RankingTable {
 public:
  RankingTable(std::span<const Evaluation> ranking, std::span<const Evaluation> best)
      : names_(ranking.front().variant.settings), columns_(telling_settings(ranking)) {
    plot::Extent means;
    for (const Evaluation& one : best) means.include(one.validation.score.mean);
    const PlotAxis axis = {.logarithmic = spans_decades(means.low, means.high)};
    plot::Extent reach = means;
    for (const Evaluation& one : best) {
      const auto [mean, deviation] = one.validation.score;
      for (const double end : {mean - deviation, mean + deviation}) {
        if (plot::can_show(axis, end)) reach.include(end);
      }
    }
    scale_ = plot::Scale(axis, reach, 0, 6, picture_width - 6);
    for (const auto& [place, one] : std::views::enumerate(best)) add_scored(place + 1, one);
  }

  void add_failed(const Evaluation& one) {
    append(rows_, R"(<tr><td class="quiet">failed</td>{})", settings_of(one));
    append(rows_, R"(<td class="text wrap quiet" colspan="4">{}</td></tr>)",
           escaped(one.failure->what(), 200));
  }

  [[nodiscard]] std::string markup(Criterion criterion) const {
    std::string header = "<th>Rank</th>";
    for (const std::size_t i : columns_)
      append(header, R"(<th class="text">{}</th>)", escaped(names_[i].name, 30));
    append(header, "<th>Validation {0}</th><th></th><th>Training {0}</th><th>Parameters</th>",
           label_of(criterion));
    return table(header, rows_);
  }

 private:
  static constexpr double picture_width = 220;

  [[nodiscard]] std::string settings_of(const Evaluation& one) const {
    std::string cells;
    for (const std::size_t i : columns_)
      append(cells, R"(<td class="text">{}</td>)", escaped(one.variant.settings[i].value, 80));
    return cells;
  }

  [[nodiscard]] std::string whisker(Spread score) const {
    if (!std::isfinite(score.mean + score.deviation)) return {};
    return fmt::format(
        R"(<svg width="{0}" height="14" aria-hidden="true"><path d="M0 7H{0}" stroke="#e8ecf1"/>)"
        R"(<path d="M{1:.1f} 7H{2:.1f}" stroke="{4}" stroke-width="2"/>)"
        R"(<circle cx="{3:.1f}" cy="7" r="4" fill="{4}"/></svg>)",
        picture_width, scale_(score.mean - score.deviation), scale_(score.mean + score.deviation),
        scale_(score.mean), plot::colour(1));
  }

  void add_scored(Index rank, const Evaluation& one) {
    const Spread score = one.validation.score;
    append(rows_, "<tr{}><td>{}</td>{}<td>{}", rank == 1 ? R"( class="best")" : "", rank,
           settings_of(one), figure(score.mean, 4));
    if (one.fits.size() > 1)
      append(rows_, R"( <span class="quiet">± {}</span>)", figure(score.deviation, 2));
    append(rows_, "</td><td>{}</td><td>{}</td><td>{}</td></tr>\n", whisker(score),
           figure(one.train.score.mean, 4), grouped(one.parameters));
  }

  std::vector<Setting> names_;
  std::vector<std::size_t> columns_;
  plot::Scale scale_;
  std::string rows_;
};

std::string ranks_picture(std::span<const Evaluation> scored, Criterion criterion) {
  Plot plot = {"Every variant that trained", {"rank"}};
  add_scores(plot, scored,
             std::views::iota(1uz, scored.size() + 1) | std::ranges::to<std::vector<double>>(),
             Series::Style::line, score_by(criterion));
  return to_svg(plot);
}

}  // namespace

Section ranking_section(const SweepResult& result) {
  constexpr std::size_t most_scored = 30;
  constexpr std::size_t most_failed = 5;
  const std::span<const Evaluation> ranking = result.ranking;
  if (ranking.empty()) return {"No variant finished all its fits.", {}};
  const auto first_failed = std::ranges::find_if_not(ranking, has_score);
  const std::span<const Evaluation> scored(ranking.begin(), first_failed);
  const std::span<const Evaluation> failed(first_failed, ranking.end());

  RankingTable rows(ranking, scored.first(std::min(scored.size(), most_scored)));
  for (const Evaluation& one : failed | std::views::take(most_failed)) rows.add_failed(one);
  Section section = {fmt::format("{} by validation {}, with the mean and deviation over {}.",
                                 counted(std::ssize(ranking), "variant"),
                                 label_of(result.criterion), fits_of(result)),
                     rows.markup(result.criterion)};
  if (scored.size() > most_scored) {
    section.note += fmt::format(" The best {} are listed.", most_scored);
    section.markup += gallery(ranks_picture(scored, result.criterion));
  }
  if (!failed.empty()) section.note += fmt::format(" {} failed.", grouped(std::ssize(failed)));
  if (result.stopped) section.note += " The sweep was stopped before its end.";
  return section;
}

Section curves_section(std::span<const Curve> curves) {
  if (curves.empty()) return {};
  std::string pictures;
  for (const Curve& curve : curves) pictures += to_svg(plot_of(curve));
  const Curve& first = curves.front();
  const auto scored = std::ranges::find_if(first.points, has_score);
  if (curves.size() == 1 && first.criterion != Criterion::accuracy && scored != first.points.end())
    pictures += to_svg(curve_plot(first, plain_score(scored->validation.mean)));
  std::string note =
      first.setting == "rows"
          ? "Models trained afresh on more and more rows. If the two lines are still closing in, "
            "more rows will help. If they have met at a poor score, the model is too simple."
          : "Scores as one setting changes and the others stay.";
  if (first.folds * first.repeats > 1)
    note += fmt::format(" Bands and bars show one deviation over {}.", fits_of(first));
  return {note, gallery(pictures)};
}

}  // namespace report

Plot plot_of(const Curve& curve) {
  return report::curve_plot(curve, report::score_by(curve.criterion));
}

}  // namespace lamina
