#pragma once

// A fit's options, checked and put in the form that devices follow.

#include "formulas/course.h"
#include "lamina/trainer.h"
#include "plan/job.h"

namespace lamina {

/// Splits rows into batches, and refuses a batch that BatchNorm could not standardise.
Pass batches_of(const Graph& graph, Index rows, Index batch_size);

/// `epochs_before` have been trained with the same seed.
Course course_for(const Job& job, const FitOptions& options, Index rows, bool validates,
                  Index epochs_before);

RatePlan rate_plan_for(const FitOptions& options, const Course& course, double rate,
                       Index first_step);

}  // namespace lamina
