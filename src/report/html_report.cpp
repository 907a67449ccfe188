#include "lamina/html_report.h"

#include <ranges>
#include <utility>

#include "io/atomic_file.h"
#include "lamina/version.h"
#include "plot/markup.h"
#include "report/sections.h"
#include "report/style.h"

namespace lamina {

using plot::append;
using plot::escaped;

HtmlReport::HtmlReport(std::string title, std::string subtitle)
    : title_(std::move(title)), subtitle_(std::move(subtitle)) {}

void HtmlReport::add_section(std::string_view heading, std::string_view note,
                             std::string_view markup) {
  if (note.empty() && markup.empty()) return;
  append(sections_, R"(<section id="part{}"><h2>{}</h2>)", headings_.size(), escaped(heading));
  if (!note.empty()) append(sections_, R"(<p class="note">{}</p>)", escaped(note));
  append(sections_, "\n{}</section>\n", markup);
  headings_.emplace_back(heading);
}

void HtmlReport::add_scores(std::span<const NamedMetrics> scores) {
  sections_ += report::score_cards(scores);
}

void HtmlReport::add_diagnosis(const Diagnosis& diagnosis) {
  const auto [note, markup] = report::diagnosis_section(diagnosis);
  add_section("Diagnosis", note, markup);
}

void HtmlReport::add_history(const History& history) {
  const auto [note, markup] = report::history_section(history);
  add_section("Loss curves", note, markup);
}

void HtmlReport::add_predictions(const Model& model, const DataView& data, std::string_view part) {
  const auto [note, markup] = report::predictions_section(model, data, part);
  add_section("Predictions", note, markup);
}

void HtmlReport::add_layers(std::span<const LayerFigures> layers) {
  const auto [note, markup] = report::layers_section(layers);
  add_section("Layers", note, markup);
}

void HtmlReport::add_ranking(const SweepResult& result) {
  const auto [note, markup] = report::ranking_section(result);
  add_section("Ranking", note, markup);
}

void HtmlReport::add_curves(std::span<const Curve> curves) {
  for (const bool of_rows : {true, false}) {
    const auto [note, markup] =
        report::curves_section(curves | std::views::filter([&](const Curve& curve) {
                                 return (curve.setting == "rows") == of_rows;
                               }) |
                               std::ranges::to<std::vector>());
    add_section(of_rows ? "Learning curve" : "Validation curves", note, markup);
  }
}

void HtmlReport::add_plots(std::string_view heading, std::span<const Plot> plots,
                           std::string_view note) {
  std::string pictures;
  for (const Plot& plot : plots) pictures += to_svg(plot);
  add_section(heading, note, pictures.empty() ? "" : report::gallery(pictures));
}

void HtmlReport::add_settings(std::string_view heading, std::span<const Setting> settings) {
  std::string list;
  for (const auto& [name, value] : settings)
    append(list, "<dt>{}</dt><dd>{}</dd>\n", escaped(name, 40), escaped(value));
  add_section(heading, {}, "<dl>" + list + "</dl>");
}

std::string HtmlReport::html() const {
  std::string links;
  for (const auto& [number, heading] : std::views::enumerate(headings_))
    append(links, R"(<a href="#part{}">{}</a>)", number, escaped(heading, 40));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style></head>
<body><header><h1>{0}</h1><p>{2}</p><nav>{3}</nav></header>
<main>
{4}</main><footer>Made by lamina {5}</footer></body></html>
)",
                     escaped(title_, 200), report::style, escaped(subtitle_, 300), links, sections_,
                     version());
}

void HtmlReport::save(const std::filesystem::path& path) const {
  io::write_atomically(path, html());
}

}  // namespace lamina
