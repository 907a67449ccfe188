#pragma once

#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "lamina/matrix.h"

namespace lamina {

// NOLINTBEGIN(misc-no-recursion): braces nest, to a depth that is limited.
/// Text with alternatives in it.
class Pattern {
 public:
  Pattern(std::string_view text, std::string_view name) {
    Reading reading = {text, name};
    read(reading, 0);
  }

  [[nodiscard]] double size() const { return size_; }

  [[nodiscard]] std::string operator[](Index position) const {
    std::string text;
    for (const Piece& piece : pieces_ | std::views::reverse)
      text.insert(0, piece.text + piece.choose(take_digit(position, piece.size)));
    return text;
  }

  /// The last digit of a number in mixed radix. The number is left with the others.
  static Index take_digit(Index& number, double radix) {
    if (radix > static_cast<double>(number)) return std::exchange(number, 0);
    const auto base = static_cast<Index>(radix);
    return std::exchange(number, number / base) % base;
  }

 private:
  struct Reading {
    std::string_view rest;
    std::string_view name;

    bool take(char mark) {
      if (!rest.starts_with(mark)) return false;
      rest.remove_prefix(1);
      return true;
    }
  };

  /// Plain text, and then perhaps a pair of braces.
  struct Piece {
    std::string text;
    std::vector<Pattern> alternatives;
    double size = 1;

    [[nodiscard]] std::string choose(Index position) const {
      for (const Pattern& alternative : alternatives) {
        if (static_cast<double>(position) < alternative.size()) return alternative[position];
        position -= static_cast<Index>(alternative.size());
      }
      return {};
    }
  };

  Pattern() = default;

  /// To the end of the text or, within braces, of the alternative.
  void read(Reading& reading, int depth) {
    std::string_view& rest = reading.rest;
    pieces_.emplace_back();
    while (!rest.empty() && (depth == 0 || (rest.front() != '|' && rest.front() != '}'))) {
      require(rest.front() != '}', "{}: a }} has no {{ before it", reading.name);
      if (reading.take('{')) {
        read_alternatives(reading, depth + 1);
        pieces_.emplace_back();
        continue;
      }
      if (rest.size() > 1 && std::string_view("{|}\\").contains(rest[1])) reading.take('\\');
      pieces_.back().text += rest.front();
      rest.remove_prefix(1);
    }
  }

  void read_alternatives(Reading& reading, int depth) {
    constexpr int deepest = 64;
    require(depth <= deepest, "{}: braces nest over {} deep", reading.name, deepest);
    Piece& piece = pieces_.back();
    piece.size = 0;
    for (bool has_more = true; has_more; has_more = reading.take('|')) {
      Pattern alternative;
      alternative.read(reading, depth);
      piece.size += alternative.size();
      piece.alternatives.push_back(std::move(alternative));
    }
    require(reading.take('}'), "{}: a {{ is never closed", reading.name);
    size_ *= piece.size;
  }

  std::vector<Piece> pieces_;
  double size_ = 1;
};
// NOLINTEND(misc-no-recursion)

}  // namespace lamina
