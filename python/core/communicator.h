#pragma once

#include <memory>

#include "lamina/communicator.h"
#include "settings.h"

namespace lamina::python {

/// The setting `communicator`, which lamina._ranks has wrapped. Null if it is unset.
std::shared_ptr<Communicator> communicator_in(const Settings& settings);

}  // namespace lamina::python
