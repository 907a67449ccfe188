#pragma once

// Tests that need a GPU have "cuda" or "Cuda" in their names, which is how CTest picks them out.

#include <gtest/gtest.h>

#include <algorithm>
#include <ostream>
#include <string>
#include <vector>

#include "lamina/device.h"

namespace lamina {

inline void PrintTo(const Device& device, std::ostream* out) { *out << to_string(device); }

namespace testing {

/// Empty where there is no such device.
inline std::vector<Precision> precisions_of(const Device& device) {
  static const std::vector<DeviceInfo> all = devices();
  const auto found =
      std::ranges::find(all, device.kind, [](const DeviceInfo& info) { return info.device.kind; });
  return found == all.end() ? std::vector<Precision>() : found->precisions;
}

inline bool has(const Device& device, Precision precision = Precision::fp32) {
  return std::ranges::count(precisions_of(device), precision) > 0;
}

/// Three threads, so that shares are uneven.
inline Device test_cpu() { return Device::cpu(3); }

inline auto fast_devices() { return ::testing::Values(test_cpu(), Device::cuda()); }

inline auto all_devices() {
  return ::testing::Values(Device::reference(), test_cpu(), Device::cuda());
}

/// A test that runs once on each of some devices.
class OnDevice : public ::testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (!has(device())) GTEST_SKIP() << "there is no GPU";
  }

  static Device device() { return GetParam(); }
};

class OnCuda : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has(Device::cuda())) GTEST_SKIP() << "there is no GPU";
  }
};

}  // namespace testing
}  // namespace lamina

#define LAMINA_TEST_ON(Suite, devices) \
  INSTANTIATE_TEST_SUITE_P(On, Suite, devices, ::testing::PrintToStringParamName())
