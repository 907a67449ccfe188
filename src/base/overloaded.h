#pragma once

#include <variant>

namespace lamina {

template <class... Cases>
struct Overloaded : Cases... {  // NOLINT(misc-multiple-inheritance)
  using Cases::operator()...;
};

/// Calls the case that takes the variant's current alternative.
template <class Variant, class... Cases>
decltype(auto) match(Variant& variant, Cases... cases) {
  return std::visit(Overloaded<Cases...>{cases...}, variant);
}

}  // namespace lamina
