#pragma once

// What the library reports, as the classes of lamina._results and lamina._errors.

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <vector>

#include "lamina/sweep.h"

namespace lamina::python {

namespace nb = nanobind;

/// An error's message or a remark. Bytes that are not UTF-8, as a path's may be, are escaped.
nb::object to_python(const std::string& message);
nb::object to_python(const Error& error);
nb::object to_python(const Metrics& metrics);
nb::object to_python(const Epoch& epoch);
nb::object to_python(const History& history);
nb::object to_python(const Placement& placement);
nb::object to_python(const DeviceInfo& info);
/// `options` is the variant's settings, in Python's terms.
nb::object to_python(const Evaluation& evaluation, nb::handle options);

template <class Value>
nb::object to_python(const std::optional<Value>& value) {
  return value ? to_python(*value) : nb::none();
}

template <class Value>
nb::object to_python(const std::vector<Value>& values) {
  nb::list list;
  for (const Value& value : values) list.append(to_python(value));
  return list;
}

}  // namespace lamina::python
