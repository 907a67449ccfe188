#pragma once

#include <compare>
#include <optional>

#include "lamina/sweep.h"
#include "sweep/folds.h"
#include "sweep/samples.h"

namespace lamina {

/// The rows of one fit, encoded by what its own training rows show.
struct FoldData {
  Preprocessing preprocessing;
  Dataset train;
  std::optional<Dataset> stopping = {};
  Dataset scored = {};
};

struct FitName {
  Index fold = 0;
  Index repeat = 0;

  friend auto operator<=>(const FitName&, const FitName&) = default;
};

/// A variant that has been entered for cross-validation, and what is known of it so far.
struct Entrant {
  Evaluation evaluation;
  Conditions conditions;
  Samples samples;
  Index most_rows = 0;  ///< To train on, for a learning curve. 0: all of the fold's.

  // What its design gave when it was first asked.
  Loss loss = {};
  double stopping_share = 0;  ///< 0 where it has no patience.
  Index model_bytes = 0;      ///< That one of its fits holds while its wave lasts.
  double flops = 0;           ///< Of one fit.

  Index fits_done = 0;      ///< Failed ones too.
  FitName failed_fit = {};  ///< The one whose error the evaluation has.

  /// Keeps the error of the earliest fit, whenever it hears of it.
  void fail(FitName fit, const Error& error) {
    if (evaluation.failure && failed_fit < fit) return;
    evaluation.failure = error;
    failed_fit = fit;
  }

  /// `validation` is scored in the place of `rows.validation`.
  [[nodiscard]] FoldData prepare(const Folds& folds, RowSplit rows,
                                 const std::optional<Samples>& validation = {}) const;
  /// About what that returns.
  [[nodiscard]] Index data_bytes(const std::optional<Samples>& validation) const;

  [[nodiscard]] FitContext context(Index inputs, Index rows, std::uint64_t seed) const;
  /// It refers to `data`.
  [[nodiscard]] Candidate candidate(const Design& design, const FoldData& data,
                                    std::uint64_t seed) const;

  /// Gives what `work` throws the name of this variant.
  template <class Work>
  auto by_name(Work work) const {  // NOLINT(modernize-use-nodiscard): it may return nothing.
    try {
      return work();
    } catch (const Error& error) {
      if (evaluation.variant.settings.empty()) throw;
      throw Error(error.kind(), "with " + to_string(evaluation.variant) + ": " + error.what());
    }
  }
};

}  // namespace lamina
