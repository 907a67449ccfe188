#pragma once

// Shares out the card, and the time of a stretch, among resident models.

#include <span>
#include <vector>

#include "resident/resident.h"

namespace lamina::cuda::resident {

/// The kernel counts rows and steps in ints.
inline constexpr int most_counted = 1 << 30;

struct Timetable {
  /// Launches that fill one stretch together, and cover the tenants from `first` up to `end`.
  struct Shift {
    int first = 0;
    int end = 0;
    std::vector<Launch> launches = {};
  };

  std::vector<Tenant> tenants;
  /// There are several only if one step of every model would take longer than a stretch.
  std::vector<Shift> shifts;
};

Timetable make_timetable(std::span<const Resident> models, const Card& card);

}  // namespace lamina::cuda::resident
