#pragma once

// C's flat option structs, as the C++ API takes them. A setting with no effect is refused.

#include <optional>

#include "lamina/c_api.h"
#include "lamina/trainer.h"

namespace lamina::c_api {

Optimizer optimizer_of(const lamina_optimizer* pointer);
/// Empty for a loss of the caller's own.
std::optional<Loss> loss_of(const char* name, const lamina_trainer_options* pointer);
TrainerOptions trainer_options_of(const lamina_trainer_options* pointer);
FitOptions fit_options_of(const lamina_fit_options* pointer);

}  // namespace lamina::c_api
