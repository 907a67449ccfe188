#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "data/table/spelling.h"
#include "lamina/matrix.h"

namespace lamina::data {

/// How one column writes its numbers.
struct NumberStyle {
  /// '.' or ','. 0 if nothing shows which, so that 1,234 is in doubt.
  char decimal = 0;
  /// Whether 1.234 is then in doubt too, as it is among semicolons.
  bool doubts_points = false;

  /// The mark to give plain_number. No cell holds a NUL, so that leaves whole numbers only.
  [[nodiscard]] char plain_mark() const { return decimal != 0 || doubts_points ? decimal : '.'; }
};

/// One spelling among a column's cells, and what it means.
struct Text {
  enum class Kind {
    gap,          ///< Empty, "?", "N/A" and the like.
    placeholder,  ///< "none", "-" and the like: a gap among numbers, but a category among words.
    number,
    doubtful,  ///< A number either way, whichever the decimal mark is.
    date,
    word,
  };

  std::string spelling;
  std::string key;  ///< The spelling, folded.
  Kind kind = Kind::word;
  double value = NAN;  ///< Of a number.
  std::string unit = {};
  DateReadings date = {};
  Index cells = 0;  ///< How many hold it.

  /// The placeholder that is a gap even among most words, since R writes it for one.
  [[nodiscard]] bool is_na() const { return kind == Kind::placeholder && spelling == "NA"; }
  [[nodiscard]] bool is_bare_number() const { return kind == Kind::number && unit.empty(); }
};

/// Nothing if `spelling` is not UTF-8.
std::optional<Text> interpret(std::string_view spelling, NumberStyle style);

}  // namespace lamina::data
