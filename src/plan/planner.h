#pragma once

#include <compare>
#include <string>
#include <utility>
#include <vector>

#include "plan/job.h"
#include "plan/layout.h"
#include "plan/ops.h"
#include "plan/share.h"

namespace lamina {

/// What a program does with one batch.
enum class Task {
  train,
  score,
  outputs,
  probabilities,

  // A step in parts. A job with no optimizer takes the first two as in inference.
  forward,     ///< Gives outputs, and leaves in its arena what the next task needs.
  backward,    ///< In the same arena, from the outputs' gradient as the cursor's features.
  accumulate,  ///< A step with no update.
  update,      ///< From the gradients of one or more of the two above.
};

struct Request {
  Task task = Task::train;
  Index rows = 0;               ///< In training, over all ranks.
  bool weighted = false;        ///< Whether the rows have weights.
  bool layered = false;         ///< Whether to take that path, whatever the job says.
  bool input_gradient = false;  ///< Whether a part of a step gives that as its result.
  bool adds = false;            ///< Whether it writes its gradients to Addresses::addend.
  bool hands_over = false;  ///< Whether the op that writes the result is left out of the routine.

  [[nodiscard]] bool is_part() const { return task >= Task::forward; }

  friend auto operator<=>(const Request&, const Request&) = default;
};

/// What the host sets before a part of a step, since no routine takes arguments.
struct Dials {
  Index draw = 0;         ///< Stands for the step in the dropout masks.
  float loss_factor = 1;  ///< What Task::accumulate multiplies each term of the loss by.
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
  Fellows fellows = {};  ///< For Task::train.

  // For the parts of a step.
  Dials* dials = nullptr;
  float* zeros = nullptr;  ///< As wide as any layer, like the next.
  const float* ones = nullptr;
  float* addend = nullptr;  ///< Gradients on their way to being added to `gradients`.
};

struct Program {
  std::vector<Op> ops;
  std::vector<std::string> labels;  ///< What each op is, for people.
  View result = {};                 ///< Dense f32, if there is one. The last op writes it.
  Index arena_bytes = 0;

  void add(std::string label, const Op& op) {
    labels.push_back(std::move(label));
    ops.push_back(op);
  }
};

/// This rank's rows: all of them, but in a training step on several ranks.
Share share_of(const Request& request, const Addresses& addresses);

/// Plans one batch on the layered path, with its temporaries in `arena`. Call it with a null arena
/// first, to learn arena_bytes.
Program plan(const Job& job, const Target& target, const Layout& layout, const Addresses& addresses,
             const Request& request, void* arena);

}  // namespace lamina
