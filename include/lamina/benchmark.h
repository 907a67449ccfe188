#pragma once

#include <string>
#include <vector>

#include "lamina/device.h"
#include "lamina/export.h"
#include "lamina/loss.h"
#include "lamina/model.h"
#include "lamina/optimizer.h"

namespace lamina {

struct BenchmarkOptions {
  Index batch_size = 256;
  Loss loss = MSE{};
  Optimizer optimizer = SGD{};
  double clip_norm = 0;
  Device device = {};
  Precision precision = Precision::fp32;
  Path path = Path::automatic;
  double seconds = 0.05;  ///< About how long each thing is timed for.
};

/// The time for one batch, and the least work that it takes.
struct Timing {
  std::string name;
  double seconds = 0;
  double flops = 0;  ///< Of matrix products only.
  double bytes = 0;  ///< Each operand read once and each result written once.
};

/// The best that a device was measured to do.
struct Ceilings {
  double bytes_per_second = 0;  ///< Reading plus writing, in a copy larger than the caches.
  /// On a GPU, in a large cuBLAS product at the chosen precision. On the CPU, in float32
  /// multiply-adds on registers, which is the hardware's peak.
  double flops_per_second = 0;
};

struct BenchmarkReport {
  Placement placement;
  /// Why steps run in a slower way than they should, as when no CUDA graph could be recorded.
  std::string handicap;
  Ceilings ceilings;
  /// The pieces of a training step in order, each timed by itself. They are the layered path's
  /// unless the fused one was asked for.
  std::vector<Timing> parts;
  Timing training_step;
  Timing inference_step;
};

/// Times a model's layers and whole steps on random data. The model is not changed.
LAMINA_API BenchmarkReport benchmark(const Model& model, const BenchmarkOptions& options = {});

}  // namespace lamina
