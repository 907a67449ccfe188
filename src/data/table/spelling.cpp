#include "data/table/spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>

#include "base/names.h"

namespace lamina::data {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::array<std::string_view, 6> currency_signs = {"$", "€", "£", "¥", "₹", "₩"};

bool only_digits(std::string_view text) {
  return text.find_first_not_of(decimal_digits) == std::string_view::npos;
}

/// Removes the sign, in any of its spellings, and says whether it was a minus.
bool take_sign(std::string_view& text) {
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
    return true;
  }
  for (const std::string_view sign : {"+", "-", "−", "–"}) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(sign.size());
    return sign != "+";
  }
  if (!text.ends_with('-')) return false;
  text.remove_suffix(1);
  return true;
}

/// "1,234,567.5" as "1234567.5". Marks that do not part thousands stay.
std::string without_grouping(std::string_view text, char decimal) {
  const std::size_t lead = text.find_first_not_of(decimal_digits);
  if (lead == 0 || lead > 3 || text.front() == '0') return std::string(text);
  const char mark = text[lead];
  const bool groups = mark == ' ' || mark == '\'' || mark == (decimal == '.' ? ',' : '.');
  std::string plain(text.substr(0, lead));
  std::string_view rest = text.substr(lead);
  while (groups && rest.size() >= 4 && rest.front() == mark && only_digits(rest.substr(1, 3))) {
    plain += rest.substr(1, 3);
    rest.remove_prefix(4);
  }
  return rest.empty() || rest.front() == decimal ? plain.append(rest) : std::string(text);
}

}  // namespace

std::optional<std::string> folded(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }))
    return normalized(text);
  constexpr auto nfkc_casefold = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                 std::ssize(text), &bytes, nfkc_casefold);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (size == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  if (size < 0) return std::nullopt;
  return std::string(trimmed({reinterpret_cast<char*>(bytes), static_cast<std::size_t>(size)}));
}

std::optional<double> typed_number(std::string_view text, char decimal) {
  const double sign = take_sign(text) ? -1 : 1;
  if (text == "inf" || text == "infinity" || text == "∞") return sign * INFINITY;
  if (text.empty() || (text.front() != decimal && !only_digits(text.substr(0, 1))))
    return std::nullopt;
  const auto magnitude = plain_number(without_grouping(text, decimal), decimal);
  return magnitude ? std::optional(sign * *magnitude) : std::nullopt;
}

bool is_padded_number(std::string_view text) {
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::string_view fraction = text.substr(std::min(whole.size() + 1, text.size()));
  if (whole.empty() || !only_digits(whole) || !only_digits(fraction)) return false;
  return (whole.size() > 1 && whole.starts_with('0')) ||
         (fraction.ends_with('0') && fraction.find_first_not_of('0') != std::string_view::npos);
}

Quantity split_unit(std::string_view text) {
  const std::size_t first = text.find_first_of(decimal_digits);
  if (first == std::string_view::npos) return {std::string(text), ""};
  for (const std::string_view sign : currency_signs) {
    const std::size_t at = text.substr(0, first).find(sign);
    if (at == std::string_view::npos) continue;
    return {std::string(text.substr(0, at)).append(trimmed(text.substr(at + sign.size()))),
            std::string(sign)};
  }
  const std::size_t end = text.find_last_of(decimal_digits) + 1;
  const std::string_view unit = trimmed(text.substr(end));
  // More than a word is an address or a sentence, and punctuation is no unit.
  if (unit.find_first_of(" +-.,)") != std::string_view::npos) return {std::string(text), ""};
  return {std::string(text.substr(0, end)), std::string(unit)};
}

std::string quoted_excerpt(std::string_view text) {
  std::size_t size = std::min<std::size_t>(text.size(), 40);
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;  // Whole letters.
  std::string excerpt(text.substr(0, size));
  std::ranges::replace_if(excerpt, [](unsigned char byte) { return byte < ' '; }, ' ');
  return "'" + excerpt + (size < text.size() ? "...'" : "'");
}

}  // namespace lamina::data
