#pragma once

#include <compare>
#include <string>
#include <vector>

#include "plan/job.h"
#include "plan/layout.h"
#include "plan/ops.h"

namespace lamina {

/// What a program does with one batch.
enum class Task {
  train,
  score,
  outputs,
  probabilities,
  training_outputs,  ///< With dropout and batch statistics.
};

struct Request {
  Task task = Task::train;
  Index rows = 0;
  bool weighted = false;  ///< Whether the rows have weights.
  bool layered = false;   ///< Whether to take that path, whatever the job says.

  friend auto operator<=>(const Request&, const Request&) = default;
};

/// Where the memory that outlives a step is.
struct Addresses {
  float* parameters = nullptr;
  void* rounded = nullptr;  ///< The parameters in the target's element type, if that is not f32.
  float* gradients = nullptr;
  float* first = nullptr;
  float* second = nullptr;
  Clock* clock = nullptr;
  Cursor* cursor = nullptr;
  Totals* training_totals = nullptr;
  Totals* scoring_totals = nullptr;
  const float* loss_columns = nullptr;
  Affine feature_scaling = {};
  Affine target_scaling = {};
  Affine target_unscaling = {};
};

struct Program {
  std::vector<Op> ops;
  std::vector<std::string> labels;  ///< What each op is, for people.
  View result = {};                 ///< Dense f32, for the tasks that give outputs.
  Index arena_bytes = 0;
};

/// Plans one batch on the layered path, with its temporaries in `arena`. Call it with a null arena
/// first, to learn arena_bytes.
Program plan(const Job& job, const Target& target, const Layout& layout, const Addresses& addresses,
             const Request& request, void* arena);

// The ops that end a training step, on any path.

/// Has no clock where the job needs no inspection.
InspectGradients inspection_for(const Job& job, const Layout& layout, const Addresses& addresses,
                                Index rows);
Update update_for(const Job& job, const Target& target, const Layout& layout,
                  const Addresses& addresses, Index rows);

}  // namespace lamina
