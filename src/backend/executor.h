#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/fitness.h"
#include "backend/storage.h"
#include "lamina/benchmark.h"
#include "lamina/device.h"
#include "plan/layout.h"
#include "plan/ops.h"
#include "plan/resident.h"

namespace lamina {

/// Ops made ready to run with no allocation and no checks.
class Routine : public Interface {
 public:
  virtual void run(Index times) = 0;
  /// Why it runs in a slower way than it should; empty if it does not.
  [[nodiscard]] virtual std::string handicap() const { return {}; }
};

/// Carries blocks from the host to a device while the device works on the block before.
class Conveyor : public Interface {
 public:
  /// Host memory for the next block.
  virtual float* load() = 0;
  /// Sends the first `count` floats of it. Work queued before the next send may use the result.
  virtual const float* send(Index count) = 0;
};

struct Capabilities {
  std::string hardware;
  std::vector<Precision> precisions;
  Memory memory = Memory::host;
  Index total_slots = 1;      ///< See ComputeLoss::totals.
  Index inference_bytes = 0;  ///< The best size for the widest activation in inference.
  Index resident_models = 0;  ///< How many to lodge at a time, so that the device is kept busy.
};

/// A device's memory and kernels. All work happens in the order in which it was asked for.
class Executor : public Storage {
 public:
  [[nodiscard]] virtual const Capabilities& capabilities() const = 0;
  [[nodiscard]] virtual Target target(Precision precision) const = 0;

  [[nodiscard]] virtual Index free_bytes() = 0;
  /// Null where the device reads host memory itself.
  [[nodiscard]] virtual std::unique_ptr<Conveyor> conveyor(Index floats) = 0;

  /// `repeats` is about how many times in a row the routine will run.
  [[nodiscard]] virtual std::unique_ptr<Routine> compile(std::span<const Op> ops,
                                                         Index repeats) = 0;

  /// Runs one op, for when its addresses are good only once.
  virtual void run(const Op& op) { compile({&op, 1}, 1)->run(1); }

  // These read only shapes and settings, never pointers.
  [[nodiscard]] virtual Fitness assess(const FusedStep& op) const = 0;
  [[nodiscard]] virtual Fitness assess(const FusedInference& op) const = 0;
  [[nodiscard]] virtual Fitness assess(const Resident& model) const = 0;

  /// A routine of which each run is one stretch: it takes on at least one of the models whose
  /// course is not over, and sets every model's count of records. The models must outlive it.
  [[nodiscard]] virtual std::unique_ptr<Routine> lodge(std::span<const Resident> models) = 0;

  // For benchmarks.

  /// The seconds that the device takes over the work that `queue` gives it.
  virtual double time(const std::function<void()>& queue) = 0;
  /// Uniform in (0, 1].
  virtual void fill_random(float* values, Index count) = 0;
  [[nodiscard]] virtual Ceilings measure_ceilings(Precision precision) = 0;
};

}  // namespace lamina
