#pragma once

#include <memory>

#include "backend/cpu/team.h"
#include "backend/executor.h"

namespace lamina::cpu {

std::unique_ptr<Executor> make_executor(int threads);

}  // namespace lamina::cpu
