#pragma once

// What `sweep` and `curve` share: their options, in the library's terms.

#include <CLI/App.hpp>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "alternatives.h"
#include "progress.h"

namespace lamina::cli {

struct ExperimentSettings {
  FitSettings fit;  ///< With the first of any alternatives.
  Patterns patterns;
  std::optional<Index> folds;
  Index repeats = 1;
  std::string criterion = "auto";
  Index megabytes = SweepOptions().memory >> 20;
  bool json = false;

  void declare(CLI::App& app);
};

/// The arguments of sweep, learning_curve and validation_curve. They refer to this.
class Experiment {
 public:
  /// Refuses too many models, and then reads the data.
  explicit Experiment(const ExperimentSettings& settings);
  Experiment(const Experiment&) = delete;
  Experiment& operator=(const Experiment&) = delete;
  ~Experiment() = default;

  [[nodiscard]] const Samples& samples() const { return first_->samples; }
  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] const Design& design() const { return design_; }
  /// They show progress on standard error, and stop at Ctrl-C.
  [[nodiscard]] const SweepOptions& options() const { return options_; }

 private:
  /// Variants for which this is the same have the same SweepData.
  using DataKey = std::tuple<std::string, bool, std::string, std::string, std::vector<std::string>,
                             std::vector<std::string>, std::vector<std::string>>;

  const SweepData& data_for(const FitSettings& settings);
  [[nodiscard]] Conditions conditions_of(const FitSettings& settings) const;
  [[nodiscard]] Candidate candidate(const FitContext& fit);
  void show(const SweepProgress& progress);

  Grid grid_;
  SweepOptions options_;
  VariantParser parse_;
  std::map<DataKey, SweepData> data_;
  const SweepData* first_ = nullptr;
  Design design_;
  Meter meter_;
  bool has_begun_ = false;
};

}  // namespace lamina::cli
