#pragma once

#include <string_view>

#include "lamina/benchmark.h"

namespace lamina::cpu {

/// The name of the instruction set that the kernels use here.
std::string_view instruction_set();

/// The bandwidth of a copy from main memory, and the rate of float32 multiply-adds on registers.
Ceilings measure_ceilings(int threads);

}  // namespace lamina::cpu
