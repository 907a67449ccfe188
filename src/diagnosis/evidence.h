#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "diagnosis/errors.h"
#include "diagnosis/trend.h"
#include "lamina/diagnosis.h"

namespace lamina::diagnostics {

/// All that is measured of a fit. The rules read it, and run nothing.
struct Evidence {
  const Model& model;
  Loss loss;
  DataView rows;  ///< That it trained on.
  Index epochs = 0;
  Index kept_epoch = 0;
  std::optional<Error> failure = {};

  std::string_view baseline = {};  ///< As in "the mean".
  Losses train = {};
  std::optional<Losses> validation = {};
  Index validation_rows = 0;
  /// Where the validation loss is the mean of a sweep's fits: their mean training loss.
  std::optional<double> folds_train_loss = {};
  // Standard errors, each as a share of its loss.
  double train_error = 0;
  double validation_error = 0;

  Trend trend = {};
  Pattern pattern = {};
  std::vector<LayerFigures> layers = {};  ///< `gather` leaves them out.
};

Evidence gather(const Model& model, const History& history, const DataView& train,
                const DiagnosisOptions& options);
Evidence gather(const SweepResult& result, DiagnosisOptions options);

}  // namespace lamina::diagnostics
