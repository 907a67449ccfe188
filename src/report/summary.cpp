// The scores and the diagnosis, with which a report starts.

#include "base/figures.h"
#include "plot/markup.h"
#include "report/sections.h"

namespace lamina::report {

using plot::append;
using plot::escaped;

std::string score_cards(std::span<const NamedMetrics> scores) {
  std::string cards;
  for (const auto& [name, metrics, rows] : scores) {
    std::string headline = fmt::format("<b>{}</b> loss", figure(metrics.loss, 4));
    if (metrics.r2) headline = fmt::format("<b>{:.3f}</b> R²", *metrics.r2);
    if (metrics.r2 && !(*metrics.r2 > -100))
      headline = fmt::format("<b>{}</b> R²", figure(*metrics.r2));
    if (metrics.accuracy)
      headline = fmt::format("<b>{:.1f}%</b> accuracy", 100 * *metrics.accuracy);
    std::string details = "loss " + figure(metrics.loss, 4);
    if (metrics.mse) details += " · RMSE " + figure(std::sqrt(*metrics.mse), 4);
    if (rows > 0) details += " · " + counted(rows, "row");
    append(cards, R"(<div class="card"><div>{}</div><div>{}</div><div>{}</div></div>)",
           escaped(name, 60), headline, details);
  }
  return R"(<div class="cards">)" + cards + "</div>\n";
}

Section diagnosis_section(const Diagnosis& diagnosis) {
  if (diagnosis.findings.empty()) {
    return {
        {},
        fmt::format(R"(<div class="finding healthy"><h3>Nothing looks wrong.</h3><p>{}</p></div>)",
                    escaped(diagnosis.overview))};
  }
  Section section = {diagnosis.overview, {}};
  for (const Finding& finding : diagnosis.findings) {
    append(section.markup,
           R"(<div class="finding"><h3>{}</h3><dl><dt>Evidence</dt><dd>{}</dd>)"
           "<dt>Try next</dt><dd>{}</dd></dl></div>\n",
           escaped(finding.summary), escaped(finding.evidence), escaped(finding.advice));
  }
  return section;
}

}  // namespace lamina::report
