#pragma once

// The two 16-bit float formats, as bits. Narrowing rounds to nearest, with ties to even.

#include <bit>
#include <cmath>
#include <cstdint>

namespace lamina {

inline float from_bf16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

inline std::uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded = bits + 0x7FFFU + ((bits >> 16U) & 1U);
  return static_cast<std::uint16_t>(std::isnan(value) ? 0x7FC0U : rounded >> 16U);
}

inline float from_f16(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7FFFU;
  auto value = std::bit_cast<float>((magnitude << 13U) + (112U << 23U));
  if (magnitude < 0x400U) value = static_cast<float>(magnitude) * 0x1p-24f;
  if (magnitude >= 0x7C00U) value = magnitude == 0x7C00U ? INFINITY : NAN;
  return (bits & 0x8000U) != 0 ? -value : value;
}

inline std::uint16_t to_f16(float value) {
  const float magnitude = std::abs(value);
  const auto bits = std::bit_cast<std::uint32_t>(magnitude);
  std::uint32_t result = (bits - (112U << 23U) + 0xFFFU + ((bits >> 13U) & 1U)) >> 13U;
  // Floats near 0.5 are as far apart as f16's subnormals, so the addition does the rounding.
  if (magnitude < 0x1p-14f) result = std::bit_cast<std::uint32_t>(magnitude + 0.5f) & 0xFFFFU;
  if (magnitude >= 65520) result = 0x7C00U;
  if (std::isnan(value)) result = 0x7E00U;
  return static_cast<std::uint16_t>(result | (std::signbit(value) ? 0x8000U : 0));
}

}  // namespace lamina
