#pragma once

#include <type_traits>

#include "kernels.h"

namespace lamina::cuda {

/// A norm, and the op that takes its result while that is still in registers.
template <class Norm>
struct Tailed {
  Norm norm;
  Pointwise tail;
};

/// The planner may have given the tail memory that the norm still uses.
template <class Norm>
bool can_be_tail(const Norm& norm, const Pointwise& next) {
  const Index count = std::is_same_v<Norm, NormalizeRows> ? norm.x.rows : norm.x.cols;
  return next.x.data == norm.y.data && !overlap(next.y, norm.x) &&
         !overlap(next.y, {norm.found.mean, 1, count}) &&
         !overlap(next.y, {norm.found.inverse, 1, count});
}

void enqueue(const Tailed<NormalizeRows>& op, const Queue& queue);
void enqueue(const Tailed<NormalizeColumns>& op, const Queue& queue);

}  // namespace lamina::cuda
