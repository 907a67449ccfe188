#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lamina/export.h"
#include "lamina/matrix.h"

namespace lamina {

struct Setting {
  std::string name;
  std::string value;

  friend bool operator==(const Setting&, const Setting&) = default;
};

/// One value for each setting of a grid.
struct LAMINA_API Variant {
  std::vector<Setting> settings = {};

  /// Throws if there is no such setting.
  [[nodiscard]] const std::string& operator[](std::string_view name) const;
  /// The same, for a value that must be a number.
  [[nodiscard]] double number(std::string_view name) const;

  friend bool operator==(const Variant&, const Variant&) = default;
};

/// As in "layers 16,relu,out  lr 0.01".
LAMINA_API std::string to_string(const Variant& variant);

/// Every combination of some settings' values. It is never expanded, so it may be of any size.
///
///   const Grid grid = {{"layers", "16,{relu|tanh},8,{relu|tanh},out"}, {"lr", "{0.01|0.001}"}};
class LAMINA_API Grid {
 public:
  /// One variant, with no settings.
  Grid() = default;
  /// Each value is a pattern, as `add` takes it.
  Grid(std::initializer_list<Setting> patterns);

  /// In a pattern, `{a|b|c}` stands for each alternative in turn. Alternatives may be empty, and
  /// may nest. A backslash makes a brace, a bar or a backslash after it plain text.
  Grid& add(std::string name, std::string_view pattern);
  Grid& add(std::string name, std::span<const double> values);

  /// How many variants there are, in a type that cannot wrap around.
  [[nodiscard]] double size() const;
  /// Later settings, and later braces, change faster.
  [[nodiscard]] Variant operator[](Index position) const;

 private:
  struct Axis;
  std::vector<std::shared_ptr<const Axis>> axes_;
};

}  // namespace lamina
