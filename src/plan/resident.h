#pragma once

// The contract of the resident path, on which a device takes models through their fits by itself.
// Pointers are into that device's memory, and all arithmetic is float32.

#include <cstdint>

#include "formulas/course.h"
#include "plan/chain.h"

namespace lamina {

/// About the longest that a device works before the host hears from it.
inline constexpr double stretch_seconds = 0.1;

/// Some rows of a data set.
struct Selection {
  Cursor::Source features;
  Cursor::Source targets;
  Cursor::Source weights;               ///< May be absent.
  const std::uint32_t* rows = nullptr;  ///< Null: the first `count`.
  Index count = 0;

  [[nodiscard]] LAMINA_ANYWHERE Index row(Index position) const {
    return rows != nullptr ? rows[position] : position;
  }
};

/// How far a model has come. A stretch may end between any two steps, and the bits that a fit
/// gives must not depend on where, nor on the other models.
struct Standing {
  Course course;
  Index batch = 0;    ///< The next one of the current epoch.
  Totals totals;      ///< Of the batches before it.
  Index records = 0;  ///< How many the last stretch wrote; 0 if it left the model alone.
};

/// One model's fit.
///
/// A step takes the rows `train.row(pass.shuffle(position))`, and is what Gather, ComputeLoss,
/// InspectGradients (with a clip_norm) and Update make of them. After an epoch's last step the
/// device scores `validation` with no dropout, writes a record, and calls Course::end_epoch with
/// the clock's plan. If that changed the plan it calls Clock::follow_plan, and if the course is at
/// its best it copies the trained parameters to `best`.
struct Resident {
  Chain chain;
  UpdateRule rule;
  float clip_norm = 0;
  // These four are laid out as the trained parameters are. Their gaps hold 0, and must stay so.
  float* first = nullptr;
  float* second = nullptr;
  float* gradients = nullptr;  ///< Gets those of a stretch's last step, before clipping.
  float* best = nullptr;       ///< Only with patience.
  Clock* clock = nullptr;

  Selection train;
  Selection validation;
  Course course;  ///< As it starts, for the host to plan by.
  Standing* standing = nullptr;
  EpochRecord* records = nullptr;  ///< Each stretch fills them from the start...
  Index most_records = 0;          ///< ...and ends, for this model, once they are full.
};

}  // namespace lamina
