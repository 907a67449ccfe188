#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lamina/device.h"
#include "lamina/export.h"

namespace lamina {

/// How one kernel, or one whole path, compared with the reference at one precision.
struct Verdict {
  std::string name;
  Precision precision = Precision::fp32;
  int cases = 0;
  double worst_error = 0;    ///< max |got - want| over max |want|, in the case nearest its limit.
  double limit = 0;          ///< The error allowed in that case.
  std::string failure = {};  ///< The first case that failed and how; empty if all passed.
};

struct Verification {
  DeviceInfo device;
  std::vector<Verdict> verdicts = {};
};

/// Runs every kernel and path of the device against the reference, in each precision that the
/// device has. An automatic device is the GPU if there is one. `on_verdict` hears each result as it
/// arrives.
LAMINA_API Verification verify(const Device& device,
                               const std::function<void(const Verdict&)>& on_verdict = {});

}  // namespace lamina
