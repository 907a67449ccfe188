#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "lamina/error.h"
#include "lamina/export.h"
#include "lamina/trainer.h"

namespace lamina {

/// One of many models to train, and how.
struct Candidate {
  Model model;
  Loss loss = MSE{};
  Optimizer optimizer = SGD{};
  FitOptions fit = {};  ///< Without callbacks or checkpoints.
  // As in TrainerOptions.
  std::uint64_t seed = 0;
  double clip_norm = 0;
  std::vector<Index> frozen = {};
  // Rows of the data, in lists that someone else owns. A row may come more than once.
  std::span<const Index> train_rows = {};       ///< Empty: all.
  std::span<const Index> validation_rows = {};  ///< In the place of `fit.validation`.
  /// In the place of the data that the candidates share, as for a fold with an encoding of its own.
  std::optional<DataView> data = {};
};

struct FitAllOptions {
  Device device = {};
  Precision precision = Precision::fp32;
  Path path = Path::automatic;
  /// Hears how many models are done, about ten times a second and on the caller's thread. If it
  /// throws, training stops, and each model is either fully trained or as it was.
  std::function<void(Index done)> on_progress = {};
  /// Asked as often. Once it says yes, the models that have not finished are left as they were, and
  /// their histories say `stopped`.
  std::function<bool()> should_stop = {};
};

struct FitResult {
  History history;  ///< Of a model that failed, the epochs before that.
  /// What Trainer::fit would have thrown, as for a run that diverged. The model is then as it was.
  std::optional<Error> failure;
  Placement placement;
};

/// Trains each candidate's model, in place, on one data set in host memory. Small models share the
/// device on the resident path, and larger ones run several at a time. Unless it is given a GPU or
/// a stream, it deals them out among all the GPUs of one kind. On one kind of device, no model's
/// bits depend on the others. Data that is not finite, and settings that no device could follow,
/// are refused before any model trains.
LAMINA_API std::vector<FitResult> fit_all(std::span<Candidate> candidates, const DataView& data,
                                          const FitAllOptions& options = {});

}  // namespace lamina
