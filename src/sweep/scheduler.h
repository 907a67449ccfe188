#pragma once

#include <map>
#include <memory>
#include <span>
#include <tuple>

#include "base/dealer.h"
#include "sweep/wave.h"

namespace lamina {

/// Gathers entrants' fits into waves. Models and encoded folds get half of the memory each, or as
/// much as one of them needs. Each of several ranks goes through all the fits, and takes those that
/// are dealt to it.
class Scheduler {
 public:
  Scheduler(const Design& design, const SweepOptions& options, const Folds& folds, Index models,
            const Seat& seat, std::function<bool()> should_stop, Study& study)
      : design_(design),
        options_(options),
        folds_(folds),
        models_(models),
        seat_(seat),
        should_stop_(std::move(should_stop)),
        study_(study) {}

  /// Every fit of some entrants that have the same hardware, unless the study is stopped.
  void train(std::span<Entrant* const> entrants, const Placement& placement);

 private:
  /// Entrants for which this is the same have the same FoldData.
  using Encoding = std::tuple<const SamplesState*, Index, double, bool>;
  static Encoding encoding_of(const Entrant& entrant);

  void queue_alike(std::span<Entrant* const> entrants);
  void queue(Entrant& entrant, Index fold, Index repeat);
  std::shared_ptr<const FoldData> data_for(const Entrant& entrant, Index fold);
  void run_wave();
  void tell(Index done_in_wave) const;

  const Design& design_;
  const SweepOptions& options_;
  const Folds& folds_;
  Index models_;
  Seat seat_;
  std::function<bool()> should_stop_;
  Study& study_;
  Index allowance_ = options_.memory / 2;

  Ranks ranks_ = Ranks(options_.communicator);
  Dealer dealer_ = Dealer(ranks_.count());

  Conditions conditions_;
  Placement placement_;
  SweepWave wave_;
  std::map<std::pair<Encoding, Index>, std::shared_ptr<const FoldData>> held_;
  Index held_bytes_ = 0;
};

}  // namespace lamina
