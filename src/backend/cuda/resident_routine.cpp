#include "backend/cuda/resident_routine.h"

namespace lamina::cuda {

Fitness assess(const Resident&, const Card&) { return {"GPUs have no resident path"}; }

std::unique_ptr<Routine> make_resident_routine(const Context&, std::span<const Resident>) {
  return nullptr;
}

}  // namespace lamina::cuda
