#pragma once

#include <optional>
#include <string>

#include "settings.h"

namespace lamina::python {

/// Changes to the default recipe, as lamina.Recipe lists them.
class Recipe {
 public:
  explicit Recipe(const Settings& settings);

  /// Needs no GIL.
  [[nodiscard]] Candidate candidate(FitContext fit, const Conditions& conditions) const;

 private:
  std::string layers_;
  Initializer initializer_;
  std::optional<Loss> loss_;
  std::optional<Optimizer> optimizer_;
  std::optional<double> lr_;
  std::optional<double> weight_decay_;
  std::optional<Index> epochs_;
  std::optional<Index> batch_size_;
  std::optional<Index> patience_;
  std::optional<Schedule> schedule_;
  std::optional<Index> warmup_steps_;
  double clip_norm_;
};

}  // namespace lamina::python
