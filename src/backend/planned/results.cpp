#include "backend/planned/results.h"

#include <algorithm>

namespace lamina {

void hand_over(Executor& executor, const Program& program, MatrixSpan to) {
  Op last = program.ops.back();
  if (auto* emit = std::get_if<Emit>(&last)) {
    emit->y = view_of(to);
  } else if (auto* softmax = std::get_if<Softmax>(&last)) {
    softmax->y = view_of(to);
  } else if (to.stride == to.cols) {
    std::get<FusedInference>(last).result = view_of(to);
  } else {  // The fused kernels write only dense rows.
    executor.run(last);
    last = Emit{program.result, view_of(to)};
  }
  executor.run(last);
}

void download(Storage& storage, const View& result, MatrixSpan to) {
  if (to.stride == to.cols) {
    storage.read(to.data, result.data, result.bytes());
    return;
  }
  Matrix dense(to.rows, to.cols);
  storage.read(dense.data(), result.data, result.bytes());
  for (Index row = 0; row < to.rows; ++row)
    std::copy_n(&dense(row, 0), to.cols, to.data + row * to.stride);
}

}  // namespace lamina
