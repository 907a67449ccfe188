#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "lamina/device.h"

namespace lamina::testing {

/// Calls `test` with the CPU kernels held to each instruction set that this machine has.
template <class Test>
void for_each_instruction_set(const Device& device, Test test) {
  if (device.kind != Device::Kind::cpu) return test();
  for (std::int64_t left = hwy::SupportedTargets() & (LAMINA_SIMD_TARGETS); left != 0;
       left &= left - 1) {
    SCOPED_TRACE(hwy::TargetName(left & -left));
    hwy::SetSupportedTargetsForTest(left & -left);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace lamina::testing
