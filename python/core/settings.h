#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "lamina/sweep.h"

namespace lamina::python {

namespace nb = nanobind;

/// Settings by name, as Python gave them. One that is absent or None is unset.
class Settings {
 public:
  explicit Settings(nb::dict values) : values_(std::move(values)) {}

  /// None if it is unset.
  [[nodiscard]] nb::object operator[](const char* name) const {
    return values_.get(name, nb::none());
  }

  template <class Value>
  [[nodiscard]] std::optional<Value> find(const char* name) const {
    const nb::object given = (*this)[name];
    if (given.is_none()) return std::nullopt;
    if constexpr (std::is_same_v<Value, bool>) {
      return static_cast<bool>(nb::bool_(given));
    } else {
      Value value{};
      if (!nb::try_cast(given, value)) refuse(name);
      return value;
    }
  }

  /// Leaves `value` as it is if the setting is unset.
  template <class Value>
  void read(const char* name, Value& value) const {
    value = find<Value>(name).value_or(value);
  }

  [[nodiscard]] std::optional<Loss> loss() const;
  [[nodiscard]] std::optional<Optimizer> optimizer() const;
  [[nodiscard]] std::optional<Schedule> schedule() const;
  [[nodiscard]] std::optional<Index> batch_size() const;
  [[nodiscard]] Initializer initializer() const;
  /// The device, the precision, the path, the seed and the share of rows to stop by.
  [[nodiscard]] Conditions conditions() const;

 private:
  [[noreturn]] void refuse(const char* name) const;
  /// The name of the class of a setting from lamina._settings, and its fields.
  [[nodiscard]] std::pair<std::string, Settings> choice(const char* name) const;

  nb::dict values_;
};

}  // namespace lamina::python
