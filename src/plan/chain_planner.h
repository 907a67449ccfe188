#pragma once

// Plans for the fused and resident paths, whose kernels run a whole chain.

#include <string>

#include "plan/planner.h"
#include "plan/resident.h"

namespace lamina {

/// Why the graph is no chain, as a clause; empty if it is one. The functions below need one.
std::string chain_obstacle(const Graph& graph, bool training);

/// One batch as a single FusedStep or FusedInference. `arena` is as for plan().
Program plan_fused(const Job& job, const Target& target, const Layout& layout,
                   const Addresses& addresses, const Request& request, Index workspace_bytes,
                   void* arena);

/// What a fit asks of a device, beside its job.
struct ResidentFit {
  Course course;
  Selection train;
  Selection validation;
};

/// Without `best`, its standing and its records.
Resident plan_resident(const Job& job, const Layout& layout, const Addresses& addresses,
                       const ResidentFit& work);

}  // namespace lamina
