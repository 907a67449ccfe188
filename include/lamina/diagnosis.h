#pragma once

// What went wrong in a fit, if anything. docs/diagnosis.md gives each rule.
//
//   const History history = trainer.fit(train, {.epochs = 100, .validation = validation});
//   std::cout << to_string(diagnose(model, history, train, {.validation = validation}));

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lamina/data.h"
#include "lamina/error.h"
#include "lamina/export.h"
#include "lamina/metrics.h"
#include "lamina/model.h"

namespace lamina {

/// What one layer does on a sample of rows, in the scaled units that the network works in.
struct LayerFigures {
  Index position = 0;
  Layer layer = {};
  Index width = 0;

  // Of its outputs, with dropout off and with running statistics.
  double mean = 0;
  double deviation = 0;
  std::array<double, 5> percentiles = {};  ///< The 5th, 25th, 50th, 75th and 95th.
  /// For a ReLU, the share of its units that give 0 on every row.
  std::optional<double> dead = {};
  /// For a smooth activation, the share of its inputs where it has under a twentieth of its
  /// steepest slope.
  std::optional<double> saturated = {};

  // L2 norms, for a layer that has weights.
  std::optional<double> weight_norm = {};
  /// Of the loss's gradient for the weights: the root mean square over training steps of 32 rows.
  std::optional<double> gradient_norm = {};
};

struct InspectOptions {
  std::optional<Loss> loss = {};  ///< Empty: the model's own.
  Index rows = 256;               ///< The most to sample. A large model takes fewer.
  int threads = 0;                ///< As in Device.
};

/// Figures for each layer but Dropout and Flatten. They are found on the CPU from data in host
/// memory, and leave the model as it is.
LAMINA_API std::vector<LayerFigures> inspect_layers(const Model& model, const DataView& data,
                                                    const InspectOptions& options = {});

/// Causes come before their symptoms.
enum class Problem {
  diverged,
  bounded_output,
  stacked_linear_layers,
  dead_relus,
  exploding_gradients,
  vanishing_gradients,
  saturated_units,
  not_converged,
  underfitting,
  overfitting,
  no_better_than_mean,
};

/// The enumerator's own spelling.
LAMINA_API std::string_view name(Problem problem);

struct Finding {
  Problem problem;
  // Whole sentences.
  std::string summary;
  std::string evidence;
  std::string advice;
  std::optional<Index> layer = {};  ///< The position of the layer at fault, if one is.
};

/// The model's loss on some rows, beside that of the best constant answer for the training rows.
struct Losses {
  double model = 0;
  double constant = 0;

  /// 1 is a perfect fit, and 0 is no better than the constant.
  [[nodiscard]] double skill() const { return constant > 0 ? 1 - model / constant : 0; }
};

struct LAMINA_API Diagnosis {
  std::vector<Finding> findings = {};  ///< In the order of Problem. Empty for a healthy run.
  /// How well the model does, and what could not be checked.
  std::string overview = {};
  Losses train = {};
  std::optional<Losses> validation = {};
  /// Empty for a model of over 2^21 parameters or, if it fits poorly, 2^26.
  std::vector<LayerFigures> layers = {};

  /// Null if it was not found.
  [[nodiscard]] const Finding* find(Problem problem) const;
};

struct DiagnosisOptions {
  /// Rows that the model was not trained on. Without them, overfitting cannot be seen.
  std::optional<DataView> validation = {};
  /// The model's losses on all the rows, if they are known. That spares a pass over each.
  std::optional<double> train_loss = {};
  std::optional<double> validation_loss = {};
  /// What a fit that diverged threw. The model is then judged as it stood before that fit.
  std::optional<Error> failure = {};
  InspectOptions inspect = {};
};

/// Judges a model by the history of its fit, which may be empty, and by rows in host memory.
LAMINA_API Diagnosis diagnose(const Model& model, const History& history, const DataView& train,
                              const DiagnosisOptions& options = {});

struct SweepResult;

/// Judges a sweep's winner, which it must have. Unless the options hold validation rows, the
/// winner's cross-validation takes their place.
LAMINA_API Diagnosis diagnose(const SweepResult& result, const DiagnosisOptions& options = {});

/// Lines of at most 100 columns, for a terminal.
LAMINA_API std::string to_string(const Diagnosis& diagnosis);

}  // namespace lamina
