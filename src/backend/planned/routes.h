#pragma once

// The choice of a path. It follows from the job, its shapes and the hardware, never from a timing.

#include "backend/engine.h"
#include "backend/executor.h"

namespace lamina {

inline constexpr const char* no_room_for_data = "the data does not fit in the GPU's memory";

/// Refuses a job that names a path which its graph or precision rules out on any device.
void check_path(const Job& job);

/// Whether a job takes the fused or the resident path, and if it was free to, why not.
struct Choice {
  bool taken = false;
  std::string obstacle = {};
};

/// `assess` is asked only about a chain. Throws where the job names the path and cannot take it.
Choice choose(Path path, const Job& job, bool training, Fitness::Gain enough,
              const std::function<Fitness()>& assess);

Route route_of(const Choice& fused);
/// For a fit that is not resident, and whose batches take `route`.
Route passing_over(const Choice& resident, Route route);

}  // namespace lamina
