#pragma once

#include "train/fit.h"

namespace lamina {

/// Runs a whole fit on its session's own engine, with its checkpoints. If this throws, the fit has
/// been undone.
void run_solo(Fit& fit);

}  // namespace lamina
