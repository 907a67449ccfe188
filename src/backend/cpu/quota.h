#pragma once

#include <filesystem>

#include "lamina/matrix.h"

namespace lamina::cpu {

/// The tightest CPU quota on this process's control group and those above it, in whole CPUs, under
/// either version of cgroups; 0 for none. `root` is where proc/ and sys/ are.
Index cpu_quota(const std::filesystem::path& root = "/");

}  // namespace lamina::cpu
