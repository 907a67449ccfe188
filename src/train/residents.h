#pragma once

#include <map>
#include <span>

#include "backend/planned/feeder.h"
#include "train/candidate_fit.h"

namespace lamina {

/// Trains candidates on the resident path, in waves of as many as keep the device busy.
class Residents {
 public:
  Residents(FitAllCall& call, Executor& executor) : call_(call), executor_(executor) {}

  /// Whether a candidate is to train here. It depends on no other candidate.
  bool admits(CandidateFit& own);

  void train(std::span<const std::size_t> candidates);

 private:
  class Wave;

  /// Each data set goes to the device once.
  const DataView& held(const DataView& data);

  FitAllCall& call_;
  Executor& executor_;
  Feeder feeder_{executor_};
  std::map<DataKey, HeldData> data_;
};

}  // namespace lamina
