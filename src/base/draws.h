#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>

#include "base/philox.h"

namespace lamina {

/// One of a seed's streams of random numbers.
class Draws {
 public:
  /// `stream` is the third word of the counter, where dropout has a layer's position. Its low half
  /// must have a bit above those, to keep the two apart.
  Draws(std::uint32_t stream, std::uint32_t part, std::uint64_t seed)
      : counter_{0, 0, stream, part}, seed_(seed) {}

  void fill_uniform(std::span<float> values, float bound) {
    for (float& value : values) value = bound * uniform();
  }

  /// By Box and Muller's transform.
  void fill_normal(std::span<float> values, float deviation) {
    for (std::size_t i = 0; i < values.size(); i += 2) {
      const float radius = deviation * std::sqrt(-2 * std::log(next()));
      const float angle = 2 * std::numbers::pi_v<float> * next();
      values[i] = radius * std::cos(angle);
      if (i + 1 < values.size()) values[i + 1] = radius * std::sin(angle);
    }
  }

  /// In ±1.
  float uniform() { return 2 * next() - 1; }

  float normal() {
    float value = 0;
    fill_normal({&value, 1}, 1);
    return value;
  }

 private:
  /// In (0, 1).
  float next() {
    if (used_ == words_.size()) {
      words_ = philox(counter_, seed_);
      used_ = 0;
      if (++counter_[0] == 0) ++counter_[1];
    }
    return (static_cast<float>(words_.at(used_++) >> 9U) + 0.5f) * 0x1p-23f;
  }

  RandomWords counter_;
  std::uint64_t seed_;
  RandomWords words_{};
  std::size_t used_ = words_.size();
};

}  // namespace lamina
