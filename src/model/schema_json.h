#pragma once

// A schema as model files hold it. docs/file-format.md gives the members.

#include <nlohmann/json_fwd.hpp>

#include "lamina/schema.h"

namespace lamina {

nlohmann::json schema_to_json(const Schema& schema);
Schema schema_from_json(const nlohmann::json& source);

}  // namespace lamina
