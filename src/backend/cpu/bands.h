#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/team.h"
#include "plan/ops.h"

namespace lamina::cpu {

/// The forward and backward passes of a training step, a band of rows at a time. Each worker takes
/// its bands through all the ops in its own scratch, where they stay in the cache, and meets the
/// others only to add up their gradients. The step's own buffers are left unwritten.
class Bands {
 public:
  /// Nothing, unless the ops are a whole step that keeps its rows apart and gains by this.
  static std::optional<Bands> for_step(std::span<const Op> step, int threads);

  /// How many of the step's first ops this stands for.
  [[nodiscard]] std::size_t size() const { return ops_.size(); }
  [[nodiscard]] Index scratch_floats() const { return sums_ + gradients_.size(); }
  void run(const Worker& worker) const;

 private:
  class Band;

  Bands(std::span<const Op> ops, std::span<float> gradients, int threads);

  std::vector<Op> ops_;
  std::span<float> gradients_;
  Index rows_;
  Index band_rows_ = 0;

  // Where things are in a worker's scratch, after what the kernels need.
  std::map<const void*, Index> buffers_;  // By their addresses in the ops.
  Index column_sums_ = 0;                 // Two vectors, for an op's sums over one band.
  Index widest_ = 0;
  Index sums_ = 0;  // Laid out as the gradients are.
};

}  // namespace lamina::cpu
