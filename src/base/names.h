#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.h"

namespace lamina {

/// Lower-cased and without surrounding blanks, which is how names are compared.
inline std::string normalized(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  std::string result(text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1));
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

/// The parts of `text` between separators, each normalized.
inline std::vector<std::string> normalized_parts(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(normalized(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

/// The position of `text` among `names`; `what` says in the refusal what kind of name it is.
inline std::size_t find_name(std::span<const std::string_view> names, std::string_view text,
                             std::string_view what) {
  const auto found = std::ranges::find(names, normalized(text));
  require(found != names.end(), "unknown {} '{}'; choose from {}", what, text,
          fmt::join(names, ", "));
  return static_cast<std::size_t>(found - names.begin());
}

/// The number that the whole of `text` spells, in any locale.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace lamina
