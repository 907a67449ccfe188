#pragma once

// What the text of one cell can mean.

#include <fast_float/fast_float.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lamina::data {

inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

/// Reads a finite number, as a program writes one, with this decimal mark. Returns where it ends,
/// which is `first` if there is none.
inline const char* take_number(const char* first, const char* last, char decimal, double& value) {
  if (first == last) return first;
  // fast_float would branch on the sign, which in real data cannot be predicted.
  const auto minus = static_cast<std::uint64_t>(*first == '-');
  const char* digits = first + minus;
  if (digits == last || *digits == '-') return first;
  double magnitude = 0;
  const auto [end, error] = fast_float::from_chars_advanced(
      digits, last, magnitude,
      fast_float::parse_options(fast_float::chars_format::general, decimal));
  value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(magnitude) | minus << 63);
  return error == std::errc{} && std::isfinite(magnitude) ? end : first;
}

/// The same for all of `text`.
inline std::optional<double> plain_number(std::string_view text, char decimal) {
  double value = 0;
  const char* first = text.data();
  const char* last = first + text.size();
  const bool whole = first != last && take_number(first, last, decimal, value) == last;
  return whole ? std::optional(value) : std::nullopt;
}

/// Case-folded, in Unicode's NFKC and trimmed: the form in which texts are compared, and which the
/// functions below take. Nothing if `text` is not UTF-8.
std::optional<std::string> folded(std::string_view text);

/// A number as people type one: also with a plus, with its thousands apart, negative in brackets or
/// by a minus behind it, or infinite.
std::optional<double> typed_number(std::string_view text, char decimal);

/// Whether it has zeros that only a code would need, as 250.10 and 007 have, and 1.0 has not.
bool is_padded_number(std::string_view text);

/// The parts of "12.5 kg", "15%" or "$1,200".
struct Quantity {
  std::string number;
  std::string unit;  ///< Empty if there is none.
};
Quantity split_unit(std::string_view text);

/// A date's seconds from 1970, in UTC if it names a zone. A reading that is no date is NaN, and
/// both are the same where the spelling leaves no doubt.
struct DateReadings {
  double day_first = NAN;
  double month_first = NAN;
  bool usually_day_first = false;
};
std::optional<DateReadings> read_date(std::string_view text);

/// `text` in quotes, on one line and cut to a length that suits a message.
std::string quoted_excerpt(std::string_view text);

}  // namespace lamina::data
