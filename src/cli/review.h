#pragma once

// What is said of a model once it is trained: the diagnosis, and the report.

#include <CLI/App.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fit_settings.h"
#include "scorecard.h"

namespace lamina::cli {

class Experiment;

class Review {
 public:
  /// The parts of a run of `train`.
  struct Fit {
    const FitSettings& settings;
    const TrainingData& data;
    const Model& model;
    const Method& method;
    const History& history;
    Placement placement;
  };

  void declare_report(CLI::App& app);
  /// That, and the flag that turns the diagnosis off.
  void declare(CLI::App& app);
  /// Refuses, before any work, a report that could not be written or would replace another file.
  void check(const FitSettings& fit, const std::vector<std::string>& outputs = {}) const;

  [[nodiscard]] bool reports() const { return !path_.empty(); }

  // Absent if it was turned off or could not be made, which does not fail the command.
  [[nodiscard]] std::optional<Diagnosis> diagnose(const Fit& fit, const Scores& scores) const;
  [[nodiscard]] std::optional<Diagnosis> diagnose(const SweepResult& result,
                                                  const Experiment& experiment,
                                                  const Scores& scores) const;

  // Each writes the report, if one was asked for.
  void report(const Fit& fit, const Scores& scores,
              const std::optional<Diagnosis>& diagnosis) const;
  /// For a fit that threw. It throws nothing, so that the first error is the one that is heard.
  void report(const Fit& fit, const Error& failure) const;
  void report(const FitSettings& settings, const Experiment& experiment, const SweepResult& result,
              const Scores& scores, const std::optional<Diagnosis>& diagnosis) const;
  void report(const FitSettings& settings, const Curve& curve) const;

 private:
  [[nodiscard]] std::optional<Diagnosis> attempt(const std::function<Diagnosis()>& make) const;
  void finish(HtmlReport& page, std::vector<Setting> facts) const;

  std::string path_;
  bool no_diagnosis_ = false;
};

/// Each does nothing if there is none.
void print(const std::optional<Diagnosis>& diagnosis);
void add_to(Json& json, const std::optional<Diagnosis>& diagnosis);

}  // namespace lamina::cli
