#include "data/table/text.h"

#include <algorithm>
#include <array>
#include <utility>

namespace lamina::data {
namespace {

constexpr auto gap_keys = std::to_array<std::string_view>(
    {"", "?", "n/a", "nan", "-nan", "nat", "null", "<na>", "\\n", "#n/a", "#div/0!", "#value!",
     "#ref!", "#num!", "#name?", "#null!"});
constexpr auto placeholder_keys = std::to_array<std::string_view>(
    {"na", "n.a.", "none", "nil", "missing", "unknown", "-", "--", "–", "—", ".", ".."});

/// Fills in `text` if it is a number, with or without a unit.
void read_quantity(Text& text, NumberStyle style) {
  Quantity parts = split_unit(text.key);
  const auto read_with = [&](char mark) -> double {
    const bool possible = style.decimal == 0 || style.decimal == mark;
    return possible ? typed_number(parts.number, mark).value_or(NAN) : NAN;
  };
  const double by_point = read_with('.');
  const double by_comma = read_with(',');
  if (std::isnan(by_point) && std::isnan(by_comma)) return;
  const bool in_doubt =
      std::islessgreater(by_point, by_comma) && (style.doubts_points || parts.number.contains(','));
  text.kind = in_doubt ? Text::Kind::doubtful : Text::Kind::number;
  text.value = std::isnan(by_point) ? by_comma : by_point;
  text.unit = std::move(parts.unit);
}

/// Folding would turn 10² into 102.
bool has_power(std::string_view spelling) {
  constexpr std::array<std::string_view, 4> starts = {"¹", "²", "³", "\xe2\x81"};
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return spelling.contains(start); });
}

}  // namespace

std::optional<Text> interpret(std::string_view spelling, NumberStyle style) {
  std::optional<std::string> key = folded(spelling);
  if (!key) return std::nullopt;
  Text text = {std::string(spelling), std::move(*key)};
  if (std::ranges::count(gap_keys, text.key) > 0) {
    text.kind = Text::Kind::gap;
  } else if (std::ranges::count(placeholder_keys, text.key) > 0) {
    text.kind = Text::Kind::placeholder;
  } else if (const auto date = read_date(text.key)) {
    text.kind = Text::Kind::date;
    text.date = *date;
  } else if (!has_power(spelling)) {
    read_quantity(text, style);
  }
  return text;
}

}  // namespace lamina::data
