#pragma once

#include <cstdint>

#include "base/philox.h"
#include "lamina/matrix.h"

namespace lamina::checks {

/// Random choices that are the same on every platform.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : seed_(seed) {}

  float between(float low, float high) {
    return low + (high - low) * static_cast<float>(word() >> 8U) * 0x1p-24f;
  }
  /// Both ends included.
  Index from(Index low, Index high) { return low + word() % (high - low + 1); }
  bool flip() { return (word() & 1U) != 0; }

  std::uint32_t word() {
    if (count_ % 4 == 0) words_ = philox({count_ / 4}, seed_);
    return words_.at(count_++ % 4);
  }

 private:
  std::uint64_t seed_;
  std::uint32_t count_ = 0;
  RandomWords words_{};
};

}  // namespace lamina::checks
