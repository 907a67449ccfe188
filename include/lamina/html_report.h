#pragma once

// One HTML file with plots, which needs no other file, no script and no network:
//
//   HtmlReport report("House prices");
//   report.add_diagnosis(diagnosis);
//   report.add_history(history);
//   report.add_predictions(model, test, "test");
//   report.save("houses.html");

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lamina/curves.h"
#include "lamina/diagnosis.h"
#include "lamina/export.h"
#include "lamina/plot.h"
#include "lamina/sweep.h"

namespace lamina {

/// A model's scores on one part of the data, such as "validation".
struct NamedMetrics {
  std::string name;
  Metrics metrics;
  Index rows = 0;  ///< 0: not shown.
};

/// Each call adds to the end of the page. Any text is safe in it, and is shown as it is. However
/// many the epochs, rows, classes, layers or variants, each call adds a few hundred kilobytes at
/// the most.
class LAMINA_API HtmlReport {
 public:
  explicit HtmlReport(std::string title, std::string subtitle = {});

  void add_scores(std::span<const NamedMetrics> scores);
  void add_diagnosis(const Diagnosis& diagnosis);
  /// The loss, and the accuracy or R², by epoch; and the learning rate, if it moved.
  void add_history(const History& history);
  /// Predicted against actual, or the confusion matrix. With one feature it also draws the fitted
  /// curve, and with two the decision boundary or the fitted surface. `part` names the rows, which
  /// are in host memory; of many, it takes a sample.
  void add_predictions(const Model& model, const DataView& data, std::string_view part);
  void add_layers(std::span<const LayerFigures> layers);
  void add_ranking(const SweepResult& result);
  /// Learning curves and validation curves.
  void add_curves(std::span<const Curve> curves);

  // For anything else.
  void add_plots(std::string_view heading, std::span<const Plot> plots, std::string_view note = {});
  void add_settings(std::string_view heading, std::span<const Setting> settings);

  [[nodiscard]] std::string html() const;
  /// The path holds the whole old file or the whole new one at every moment.
  void save(const std::filesystem::path& path) const;

 private:
  void add_section(std::string_view heading, std::string_view note, std::string_view markup);

  std::string title_;
  std::string subtitle_;
  std::vector<std::string> headings_;
  std::string sections_;
};

/// The plot that a report has for a curve.
LAMINA_API Plot plot_of(const Curve& curve);

}  // namespace lamina
