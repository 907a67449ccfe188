#pragma once

#include <stdexcept>
#include <string>

#include "lamina/export.h"

namespace lamina {

enum class ErrorKind {
  invalid_argument,  ///< Shapes, settings or values that make no sense together.
  file,              ///< A file that is missing, damaged or cannot be written.
  device,            ///< A device that is absent, lacks a feature or has failed.
  out_of_memory,     ///< Host or device memory ran out.
  diverged,          ///< The loss blew up, or the weights stopped being finite.
};

/// What lamina throws. The message names the cause and, where there is one, the remedy.
class LAMINA_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace lamina
