#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "backend/backends.h"
#include "base/stopwatch.h"
#include "sweep/entrant.h"

namespace lamina {

class Fit;

/// What sweeps and curves share: variants are entered and checked, and then trained on every fold.
class CrossValidation {
 public:
  /// `first` is any of the variants. Its loss says whether the folds are drawn by class.
  CrossValidation(const Samples& samples, const Design& design, const SweepOptions& options,
                  const Variant& first);

  [[nodiscard]] const Folds& folds() const { return folds_; }

  /// Refuses a variant that could not be trained. With `most_rows`, it trains on only that many.
  void enter(Variant variant, Index most_rows = 0);
  void enter(const Grid& grid);

  /// Those that finished, in the order of entry, which is their `position`. With a communicator,
  /// every rank must call it.
  std::vector<Evaluation> run(Study& study);

  /// Trains the variant at a position on all the rows, and scores the test samples.
  [[nodiscard]] Winner refit(const Evaluation& evaluation) const;

  [[nodiscard]] double seconds() const { return watch_.seconds(); }

 private:
  using Hardware = std::tuple<Device::Kind, int, void*, int, Precision, Path>;

  /// Entrants that train in one place.
  struct Heat {
    Demand demand;
    std::vector<Entrant*> entrants;
  };

  /// A new entrant, and a candidate that is only for looking at.
  [[nodiscard]] std::pair<Entrant, Candidate> sound_out(Variant variant, Index rows) const;
  [[nodiscard]] Folds draw_folds(const Variant& first) const;
  Demand check(const Entrant& entrant, Candidate& probe);
  void check_samples(const Entrant& entrant, const Job& job);
  [[nodiscard]] Criterion settle_criterion() const;
  void note_settings(const Entrant& entrant, const Fit& fit);
  [[nodiscard]] Settings shared_settings() const;
  void train(const Seat& seat, const std::function<bool()>& should_stop, Study& study);
  void train_own_share(Study& study);
  /// With `epochs`, it runs for that many, and sets no rows aside to stop by.
  [[nodiscard]] Winner fit_all_rows(const Entrant& entrant, std::optional<Index> epochs) const;

  Stopwatch watch_;
  const Samples& samples_;
  const Design& design_;
  const SweepOptions& options_;
  Ranks ranks_ = Ranks(options_.communicator);
  Folds folds_;
  Index least_rows_ = folds_.least_rows();
  Index mean_rows_ = folds_.mean_rows();

  std::deque<Entrant> entrants_;
  std::map<Hardware, std::size_t> heat_of_;
  std::vector<Heat> heats_;
  std::set<std::string> losses_;
  std::set<std::tuple<const SamplesState*, std::size_t, Index>> checked_;
  // For ranks to compare: the first variant's settings, and a digest of each over all variants.
  Settings first_settings_;
  std::map<std::string, std::size_t> digests_;
  bool is_stopped_ = false;
};

}  // namespace lamina
