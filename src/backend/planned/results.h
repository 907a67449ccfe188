#pragma once

// The ways in which a program's result gets into the caller's memory.

#include "backend/executor.h"
#include "lamina/matrix.h"
#include "plan/planner.h"

namespace lamina {

inline View view_of(MatrixSpan span) { return {span.data, span.rows, span.cols, span.stride}; }

/// Runs the program's last op so that it writes to `to`, in the executor's own memory.
void hand_over(Executor& executor, const Program& program, MatrixSpan to);

/// Waits for a dense result, and copies it to host memory.
void download(Storage& storage, const View& result, MatrixSpan to);

}  // namespace lamina
