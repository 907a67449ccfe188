#pragma once

// The bounded part of a data set that diagnoses and reports look at.

#include <string_view>

#include "lamina/data.h"
#include "lamina/device.h"
#include "lamina/model.h"

namespace lamina::diagnostics {

/// `given`, or else the model's own loss.
Loss loss_of(const Model& model, const std::optional<Loss>& given = {});

/// Refuses data that does not suit the model and the loss, or is not in host memory.
void check_rows(const Model& model, const Loss& loss, const DataView& data, std::string_view what);

/// Up to `most` of the rows whose weight is not 0, in a random order that is the same every time.
/// It takes fewer where the model would need over 2^`budget` multiplications for them, but 32 at
/// the least.
Dataset sample_for(const Model& model, const DataView& data, Index most, int budget);

/// The CPU, with one thread where a pass over the rows would not repay starting more.
Device cpu_for(const Model& model, Index rows, int threads);

}  // namespace lamina::diagnostics
