#pragma once

#include <map>
#include <span>

#include "backend/planned/feeder.h"
#include "train/entrant.h"

namespace lamina {

/// Trains candidates on the resident path, in waves of as many as keep the device busy.
class Residents {
 public:
  Residents(Contest& contest, Executor& executor) : contest_(contest), executor_(executor) {}

  /// Whether a candidate is to train here. It depends on no other candidate.
  bool admits(Entrant& entrant);

  void train(std::span<const std::size_t> candidates);

 private:
  class Wave;

  /// Each data set goes to the device once.
  const DataView& held(const DataView& data);

  Contest& contest_;
  Executor& executor_;
  Feeder feeder_{executor_};
  std::map<DataKey, HeldData> data_;
};

}  // namespace lamina
