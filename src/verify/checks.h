#pragma once

// What `lamina verify` and the tests both run.

#include <vector>

#include "lamina/verify.h"
#include "verify/trial.h"

namespace lamina::checks {

std::vector<Check> kernel_checks();

/// Whether the check could come out differently in this precision than in fp32.
bool depends_on(const Check& check, const Executor& executor, Precision precision);

/// Runs a check over odd sizes and tails, in padded and in unaligned views.
Verdict run_check(const Check& check, Executor& executor, Precision precision);

/// Those that the device has in a precision.
std::vector<Path> paths_of(const Executor& executor, Precision precision);

/// Runs `count` random fits.
Verdict run_fits(const Device& device, Precision precision, Path path, int count);

}  // namespace lamina::checks
