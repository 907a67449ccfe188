#pragma once

#include <string_view>

#include "lamina/export.h"

namespace lamina {

/// The version of the library that is loaded, as "major.minor.patch".
LAMINA_API std::string_view version();

}  // namespace lamina
