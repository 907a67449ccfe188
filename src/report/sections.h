#pragma once

// The markup of each part of a report.

#include <span>
#include <string>
#include <string_view>

#include "lamina/html_report.h"

namespace lamina::report {

/// `note` is plain text, and `markup` is HTML.
struct Section {
  std::string note;
  std::string markup;
};

std::string score_cards(std::span<const NamedMetrics> scores);
Section diagnosis_section(const Diagnosis& diagnosis);
Section history_section(const History& history);
Section predictions_section(const Model& model, const DataView& data, std::string_view part);
Section layers_section(std::span<const LayerFigures> layers);
Section ranking_section(const SweepResult& result);
Section curves_section(std::span<const Curve> curves);

/// Pictures, side by side where there is room.
inline std::string gallery(std::string_view pictures) {
  return R"(<div class="gallery">)" + std::string(pictures) + "</div>";
}

/// A table that scrolls where the page is narrow.
inline std::string table(std::string_view header, std::string_view rows) {
  return R"(<div class="scroll"><table><thead><tr>)" + std::string(header) +
         "</tr></thead><tbody>" + std::string(rows) + "</tbody></table></div>";
}

/// Whether positive values that lie so far apart are better seen on a logarithmic axis.
inline bool spans_decades(double low, double high) { return low > 0 && high > 20 * low; }

}  // namespace lamina::report
