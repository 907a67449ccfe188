#include "standings.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>
#include <vector>

#include "interrupt.h"

namespace lamina::cli {
namespace {

/// With the score too, which the metrics lack if it is the log loss.
Json scores_json(const Metrics& metrics, double score, Criterion criterion) {
  Json json = to_json(metrics);
  json[std::string(name(criterion))] = score;
  return json;
}

struct TableColumn {
  std::string heading;
  std::function<std::string(const Evaluation&)> cell;
  bool is_score = true;
};

/// With the mean's decimals, so that the two read alike.
std::string figure(double value, double like, bool is_share) {
  if (is_share) return fmt::format("{:.2f}%", 100 * value);
  const double size = std::abs(like);
  if (size >= 1e7 || (size > 0 && size < 1e-4)) return fmt::format("{:.2e}", value);
  const int digits = size > 0 ? static_cast<int>(std::floor(std::log10(size))) + 1 : 1;
  return fmt::format("{:.{}f}", value, std::max(4 - digits, 0));
}

std::vector<TableColumn> score_columns(const Evaluation& sample, Criterion criterion) {
  const bool is_share = criterion == Criterion::accuracy;
  std::vector<TableColumn> columns;
  const auto add = [&](std::string heading, auto value, auto like, bool as_share) {
    columns.push_back({std::move(heading), [=](const Evaluation& each) {
                         return figure(value(each), like(each), as_share);
                       }});
  };
  const auto mean = [](const Evaluation& each) { return each.validation.score.mean; };
  const auto spread = [](const Evaluation& each) { return each.validation.score.deviation; };
  const auto train = [](const Evaluation& each) { return each.train.score.mean; };
  const auto loss = [](const Evaluation& each) { return each.validation.mean.loss; };
  const auto accuracy = [](const Evaluation& each) {
    return each.validation.mean.accuracy.value_or(NAN);
  };
  const auto r2 = [](const Evaluation& each) { return each.validation.mean.r2.value_or(NAN); };

  add(fmt::format("validation {}", name(criterion)), mean, mean, is_share);
  if (sample.fits.size() > 1) add("sd", spread, mean, is_share);
  if (is_share) add("loss", loss, loss, false);
  if (!is_share && sample.validation.mean.accuracy) add("accuracy", accuracy, accuracy, true);
  if (sample.validation.mean.r2) add("r2", r2, r2, false);
  add(fmt::format("train {}", name(criterion)), train, train, is_share);
  return columns;
}

std::vector<TableColumn> columns_for(std::span<const Evaluation> evaluations, Criterion criterion,
                                     bool ranked) {
  std::vector<TableColumn> columns;
  if (ranked) {
    columns.push_back({"rank", [first = evaluations.data()](const Evaluation& each) {
                         return std::to_string(&each - first + 1);
                       }});
  }
  for (const Setting& setting : evaluations.front().variant.settings) {
    columns.push_back({setting.name,
                       [name = setting.name](const Evaluation& each) { return each.variant[name]; },
                       false});
  }
  const auto scored =
      std::ranges::find_if(evaluations, [](const auto& each) { return !each.failure; });
  if (scored != evaluations.end()) columns.append_range(score_columns(*scored, criterion));
  return columns;
}

}  // namespace

Json to_json(const Study& study) {
  Json json = to_json(study.placement);
  json["train_seconds"] = study.seconds;
  json["models"] = study.models;
  json["folds"] = study.folds;
  json["repeats"] = study.repeats;
  json["waves"] = study.waves;
  json["criterion"] = name(study.criterion);
  json["stopped"] = study.stopped;
  return json;
}

Json to_json(const Variant& variant) {
  Json json = Json::object();
  for (const auto& [name, value] : variant.settings) json[name] = value;
  return json;
}

Json to_json(const Evaluation& evaluation, Criterion criterion) {
  Json json = {{"options", to_json(evaluation.variant)}};
  for (const auto& [part, summary] :
       {std::pair("validation", &evaluation.validation), std::pair("train", &evaluation.train)}) {
    json[part] = scores_json(summary->mean, summary->score.mean, criterion);
    json[fmt::format("{}_deviation", part)] =
        scores_json(summary->deviation, summary->score.deviation, criterion);
  }
  json["parameters"] = evaluation.parameters;
  json["rows"] = evaluation.rows;
  json["failure"] = evaluation.failure ? Json(evaluation.failure->what()) : Json();
  Json& fits = json["fits"] = Json::array();
  for (const FoldScores& fit : evaluation.fits) {
    fits.push_back({{"fold", fit.fold},
                    {"repeat", fit.repeat},
                    {"kept_epoch", fit.kept_epoch},
                    {"validation", scores_json(fit.validation, fit.validation_score, criterion)}});
  }
  return json;
}

std::string table_of(std::span<const Evaluation> evaluations, Criterion criterion, bool ranked) {
  if (evaluations.empty()) return {};
  std::vector<std::string> lines(evaluations.size() + 1);
  for (const TableColumn& column : columns_for(evaluations, criterion, ranked)) {
    const bool is_of_scores = column.is_score && column.heading != "rank";
    std::vector<std::string> cells = {column.heading};
    for (const Evaluation& each : evaluations)
      cells.push_back(each.failure && is_of_scores ? "" : column.cell(each));
    const std::size_t width = std::ranges::max(cells | std::views::transform(&std::string::size));
    for (auto [line, cell] : std::views::zip(lines, cells)) {
      if (is_of_scores && cell.empty()) continue;
      line += column.is_score ? fmt::format("{:>{}}  ", cell, width)
                              : fmt::format("{:<{}}  ", cell, width);
    }
  }
  for (auto [line, each] : std::views::zip(lines | std::views::drop(1), evaluations)) {
    if (!each.failure) continue;
    const std::string_view message = each.failure->what();
    line += fmt::format("failed: {}", message.substr(0, message.find(':')));
  }
  std::string text;
  for (const std::string& line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return text;
}

std::string describe(const Study& study) {
  const auto counted = [](Index count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  return fmt::format("{} in {:.2f} s{}: {}, {} each; {}, {} path", counted(study.models, "model"),
                     study.seconds, study.waves > 1 ? " and " + counted(study.waves, "wave") : "",
                     study.folds == 1 ? "one split" : counted(study.folds, "fold"),
                     counted(study.repeats, "seed"), to_string(study.placement.device),
                     name(study.placement.path));
}

void conclude(const Study& study, std::span<const Evaluation> evaluations) {
  if (study.stopped) throw Interrupted();
  if (std::ranges::any_of(evaluations, [](const auto& each) { return !each.failure; })) return;
  if (const std::optional<Error>& first = evaluations.front().failure)
    throw Error(first->kind(),
                fmt::format("every variant failed; in the first, {}", first->what()));
}

}  // namespace lamina::cli
