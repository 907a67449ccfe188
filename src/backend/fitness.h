#pragma once

#include <string>

#include "lamina/matrix.h"

namespace lamina {

/// How well some work suits a device's fused or resident kernels. It follows from shapes and
/// hardware alone.
struct Fitness {
  /// When they beat the other paths.
  enum class Gain { never, among_many_models, always };

  std::string obstacle = {};  ///< Why they cannot do it, as a clause; empty if they can.
  Gain gain = Gain::never;
  Index workspace_bytes = 0;
};

}  // namespace lamina
