#pragma once

#include <span>

#include "backend/reference/table.h"
#include "formulas/clock.h"
#include "lamina/optimizer.h"

namespace lamina::reference {

/// An optimizer's memory of one tensor.
struct Moments {
  Table first;
  Table second;
};

/// One step for one tensor. `count` is the number of this update, from 1.
void update(const Optimizer& optimizer, double rate, Index count, const Table& gradient,
            Table& weights, Moments& moments);

/// What clipping by global norm multiplies the gradients by.
double clip_factor(std::span<const Table> gradients, double clip_norm);

double scheduled_rate(const RatePlan& plan, Index step);

}  // namespace lamina::reference
