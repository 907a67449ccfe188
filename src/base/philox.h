#pragma once

#include <Random123/philox.h>

#include <array>
#include <cstdint>

namespace lamina {

using RandomWords = std::array<std::uint32_t, 4>;

/// Philox4x32-10 on the host: four random words that depend on the counter and the seed alone.
inline RandomWords philox(const RandomWords& counter, std::uint64_t seed) {
  const r123::Philox4x32::key_type key = {
      {static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32U)}};
  const auto words = r123::Philox4x32()({{counter[0], counter[1], counter[2], counter[3]}}, key);
  return {words[0], words[1], words[2], words[3]};
}

}  // namespace lamina
