#pragma once

#include <cmath>
#include <cstdint>

#include "base/arithmetic.h"

namespace lamina {

inline constexpr Index max_rows = Index{1} << 31;

/// A permutation of the rows that needs no storage, so that any thread can find any batch's rows.
///
/// It is a Feistel network over the smallest near-square grid that holds the rows. A position that
/// lands in one of the few spare cells goes through again. The default is the identity.
class Shuffle {
 public:
  Shuffle() = default;

  Shuffle(Index rows, std::uint64_t seed, Index epoch)
      : rows_(static_cast<std::uint32_t>(rows)),
        width_(static_cast<std::uint32_t>(std::ceil(std::sqrt(static_cast<double>(rows))))),
        height_(static_cast<std::uint32_t>(ceil_div(rows, width_))),
        serial_(mix(mix(static_cast<std::uint32_t>(seed >> 32U) + golden) ^
                    static_cast<std::uint32_t>(seed)) +
                static_cast<std::uint32_t>(epoch)),
        key_(mix(serial_)) {}

  [[nodiscard]] LAMINA_ANYWHERE bool is_identity() const { return rows_ == 0; }

  LAMINA_ANYWHERE void next_epoch() { key_ = mix(++serial_); }

  LAMINA_ANYWHERE Index operator()(Index position) const {
    if (is_identity()) return position;
    auto cell = static_cast<std::uint32_t>(position);
    do cell = scramble(cell % width_, cell / width_);
    while (cell >= rows_);
    return cell;
  }

  /// The rows at `count` positions from `first`, in loops that a compiler vectorises. It
  /// overwrites as many `spare` words.
  void fill(Index first, int count, std::uint32_t* __restrict rows,
            std::uint32_t* __restrict spare) const {
    const auto start = static_cast<std::int32_t>(first);
    if (is_identity()) {
      for (int i = 0; i < count; ++i) rows[i] = start + i;
      return;
    }
    std::uint32_t* const x = rows;
    std::uint32_t* const y = spare;
    const double per_line = 1.0 / width_;
    for (int i = 0; i < count; ++i) {
      y[i] = static_cast<std::int32_t>((start + i + 0.5) * per_line);
      x[i] = start + i - y[i] * width_;
    }
    for (std::uint32_t round = 0; round < rounds; round += 2) {
      for (int i = 0; i < count; ++i) x[i] = displace(x[i], width_, y[i], round);
      for (int i = 0; i < count; ++i) y[i] = displace(y[i], height_, x[i], round + 1);
    }
    std::uint32_t largest = 0;
    for (int i = 0; i < count; ++i) {
      rows[i] = y[i] * width_ + x[i];
      largest = rows[i] > largest ? rows[i] : largest;
    }
    for (int i = 0; largest >= rows_ && i < count; ++i) {
      if (rows[i] >= rows_) rows[i] = static_cast<std::uint32_t>((*this)(first + i));
    }
  }

 private:
  static constexpr std::uint32_t rounds = 8;
  static constexpr std::uint32_t golden = 0x9E3779B9U;

  // MurmurHash3's finaliser.
  LAMINA_ANYWHERE static std::uint32_t mix(std::uint32_t x) {
    x = (x ^ (x >> 16U)) * 0x85EBCA6BU;
    x = (x ^ (x >> 13U)) * 0xC2B2AE35U;
    return x ^ (x >> 16U);
  }

  /// Moves one coordinate, within its size, by a hash of the other.
  [[nodiscard]] LAMINA_ANYWHERE std::uint32_t displace(std::uint32_t value, std::uint32_t size,
                                                       std::uint32_t other,
                                                       std::uint32_t round) const {
    const std::uint64_t hash = mix((key_ + round * golden) ^ other);
    value += static_cast<std::uint32_t>((hash * size) >> 32U);
    return value >= size ? value - size : value;
  }

  [[nodiscard]] LAMINA_ANYWHERE std::uint32_t scramble(std::uint32_t x, std::uint32_t y) const {
    for (std::uint32_t round = 0; round < rounds; round += 2) {
      x = displace(x, width_, y, round);
      y = displace(y, height_, x, round + 1);
    }
    return y * width_ + x;
  }

  std::uint32_t rows_ = 0;
  std::uint32_t width_ = 0;
  std::uint32_t height_ = 0;
  std::uint32_t serial_ = 0;  // The seed's hash plus the epoch.
  std::uint32_t key_ = 0;
};

}  // namespace lamina
