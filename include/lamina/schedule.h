#pragma once

#include <string_view>
#include <variant>

#include "lamina/export.h"
#include "lamina/matrix.h"

namespace lamina {

struct ConstantRate {};

/// Multiplies the rate by `factor` after every `epochs` epochs, as PyTorch's StepLR does.
struct StepDecay {
  Index epochs = 1;
  double factor = 0.1;
};

/// Lowers the rate at every step along half a cosine, to `floor` times its start as the fit ends.
struct Cosine {
  double floor = 0;
};

/// Multiplies the rate by `factor` once more than `patience` epochs in a row have failed to beat
/// the best loss by the share `threshold`, as PyTorch's ReduceLROnPlateau does. It watches the
/// validation loss, or the training loss where there is no validation data.
struct Plateau {
  Index patience = 10;
  double factor = 0.1;
  double threshold = 1e-4;
};

/// How the learning rate moves during a fit.
using Schedule = std::variant<ConstantRate, StepDecay, Cosine, Plateau>;

/// "constant", "step:EPOCHS:FACTOR", "cosine:FLOOR" or "plateau:PATIENCE:FACTOR:THRESHOLD". Numbers
/// that are left off keep their defaults.
LAMINA_API Schedule parse_schedule(std::string_view text);

}  // namespace lamina
