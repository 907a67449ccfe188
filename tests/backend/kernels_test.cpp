// Every kernel of every backend against the reference. The checks are those of `lamina verify`.

#include <gmock/gmock.h>

#include <algorithm>

#include "backend/backends.h"
#include "support/devices.h"
#include "support/instruction_sets.h"
#include "verify/checks.h"

namespace lamina::testing {
namespace {

using KernelCase = std::tuple<Device, std::size_t>;

class Kernel : public ::testing::TestWithParam<KernelCase> {};

TEST_P(Kernel, EqualsTheReference) {
  const auto [device, index] = GetParam();
  if (!has(device)) GTEST_SKIP() << "there is no GPU";
  const checks::Check check = checks::kernel_checks().at(index);
  const auto executor = open_executor(device, Precision::fp32, {}).executor;
  for_each_instruction_set(device, [&] {
    for (const Precision precision : executor->capabilities().precisions) {
      if (!checks::depends_on(check, *executor, precision)) continue;
      const Verdict verdict = checks::run_check(check, *executor, precision);
      EXPECT_EQ(verdict.failure, "") << name(precision);
      EXPECT_GT(verdict.limit, 0) << "nothing was compared";
    }
  });
}

std::string kernel_case_name(const ::testing::TestParamInfo<KernelCase>& info) {
  std::string name = checks::kernel_checks().at(std::get<1>(info.param)).name;
  std::ranges::replace(name, ' ', '_');
  return name + "_" + to_string(std::get<0>(info.param));
}

INSTANTIATE_TEST_SUITE_P(Each, Kernel,
                         ::testing::Combine(fast_devices(), ::testing::Range<std::size_t>(
                                                                0, checks::kernel_checks().size())),
                         kernel_case_name);

using RandomFits = OnDevice;

TEST_P(RandomFits, EqualTheReferenceAndRepeatBitForBit) {
  const auto executor = open_executor(device(), Precision::fp32, {}).executor;
  for_each_instruction_set(device(), [&] {
    for (const Precision precision : precisions_of(device())) {
      for (const Path path : checks::paths_of(*executor, precision)) {
        const int count = precision == Precision::fp32 ? 60 : 12;
        EXPECT_EQ(checks::run_fits(device(), precision, path, count).failure, "")
            << name(precision) << ", " << name(path);
      }
    }
  });
}

LAMINA_TEST_ON(RandomFits, fast_devices());

/// A check of a plain copy, with some fault added.
Verdict verdict_on(const std::function<void(checks::Trial&, Pointwise&)>& spoil) {
  const checks::Check check = {"copy", [&](checks::Trial& trial) {
                                 const checks::Operand x = trial.activations();
                                 Pointwise op = {
                                     x.view, trial.blank(trial.rows, trial.cols, trial.element)};
                                 trial.expect("y", op.y, x.values);
                                 spoil(trial, op);
                                 trial.run({op});
                               }};
  return checks::run_check(check, *open_executor(Device::cpu(1), Precision::fp32, {}).executor,
                           Precision::fp32);
}

TEST(Harness, SeesWrongValuesMissingWritesAndStrayWrites) {
  using checks::Trial;
  using ::testing::HasSubstr;
  EXPECT_EQ(verdict_on([](Trial&, Pointwise&) {}).failure, "");
  EXPECT_THAT(verdict_on([](Trial&, Pointwise& op) { op.dropout.scale = 1.0001f; }).failure,
              HasSubstr("y is off by"));
  EXPECT_THAT(verdict_on([](Trial&, Pointwise& op) { --op.x.rows; }).failure,
              HasSubstr("y is off by inf"));
  const auto also_write_an_input = [](Trial& trial, Pointwise& op) {
    trial.run({op, Pointwise{op.x, trial.activations().view}});
  };
  EXPECT_THAT(verdict_on(also_write_an_input).failure, HasSubstr("stray write"));
}

}  // namespace
}  // namespace lamina::testing
