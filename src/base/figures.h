#pragma once

// Numbers as they are written for people, in any locale.

#include <fmt/format.h>

#include <cmath>
#include <string>

#include "lamina/matrix.h"

namespace lamina {

/// As in 1,234,567.
inline std::string grouped(Index count) {
  std::string text = std::to_string(count);
  for (Index at = std::ssize(text) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

/// As in "1 row" and "2 rows".
inline std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

/// To about that many significant digits, with an exponent only where it must have one.
inline std::string figure(double value, int digits = 3) {
  if (std::isnan(value)) return "NaN";
  const double size = std::abs(value);
  const bool is_whole = size >= std::pow(10, digits - 1) || size == std::floor(size);
  if (is_whole && size < 1e7) return grouped(std::llround(value));
  return fmt::format("{:.{}g}", value + 0.0, digits);
}

/// A share in whole percent, or more finely near all and near none.
inline std::string percent(double share) {
  const bool near_end = (share > 0 && share < 0.0095) || (share > 0.9905 && share < 1);
  return fmt::format("{:.{}f}%", 100 * share + 0.0, near_end ? 2 : 0);
}

}  // namespace lamina
