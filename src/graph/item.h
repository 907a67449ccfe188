#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/names.h"

namespace lamina {

/// Text such as "step:10:0.5": a name, then settings that may be left off from the end.
class Item {
 public:
  /// `what` stands for it in messages.
  Item(std::string_view text, std::string what)
      : text_(text), what_(std::move(what)), words_(normalized_parts(text, ':')) {}

  [[nodiscard]] const std::string& name() const { return words_.front(); }

  /// Takes the next setting.
  template <class Number>
  Number number_or(Number fallback) {
    if (next_ == words_.size()) return fallback;
    const std::string& word = words_[next_++];
    const std::optional<Number> number = parse_number<Number>(word);
    if (!number) {
      refuse(
          fmt::format("'{}' is not a {}number", word, std::is_integral_v<Number> ? "whole " : ""));
    }
    return *number;
  }

  /// Takes the next setting if it is this word.
  bool flag(std::string_view word) {
    const bool present = next_ < words_.size() && words_[next_] == word;
    next_ += present ? 1 : 0;
    return present;
  }

  /// Refuses any setting that has not been taken.
  void finish() const {
    if (next_ < words_.size()) refuse(fmt::format("it takes no setting '{}'", words_[next_]));
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    fail(ErrorKind::invalid_argument, "{} ('{}'): {}", what_, text_, reason);
  }

 private:
  std::string_view text_;
  std::string what_;
  std::vector<std::string> words_;
  std::size_t next_ = 1;
};

}  // namespace lamina
