#pragma once

namespace lamina {

/// A base for the types that are used only through a pointer.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

}  // namespace lamina
