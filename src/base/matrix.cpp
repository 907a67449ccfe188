#include "lamina/matrix.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/host_memory.h"

namespace lamina {

Matrix::Matrix(Index rows, Index cols) : rows_(rows), cols_(cols) {
  constexpr Index most_values = Index{1} << 48;
  require(rows >= 0 && cols >= 0, "a matrix cannot be {} x {}", rows, cols);
  if (rows == 0 || cols == 0) return;
  if (rows > most_values / cols) {
    fail(ErrorKind::out_of_memory, "out of host memory: a {} x {} matrix is too large", rows, cols);
  }
  data_ = std::static_pointer_cast<float>(allocate_host(rows * cols * Index{sizeof(float)}));
}

Matrix::Matrix(std::initializer_list<std::initializer_list<float>> rows)
    : Matrix(std::ssize(rows), rows.size() == 0 ? 0 : std::ssize(*rows.begin())) {
  float* next = data();
  for (const auto& row : rows) {
    require(std::ssize(row) == cols_, "a matrix has rows of {} and {} values", cols_, row.size());
    next = std::ranges::copy(row, next).out;
  }
}

Matrix::Matrix(MatrixView view) : Matrix(view.rows, view.cols) {
  require(view.memory == Memory::host, "a Matrix can only copy host memory");
  for (Index row = 0; row < rows_; ++row) {
    std::copy_n(view.data + row * view.stride, cols_, data() + row * cols_);
  }
}

void Matrix::swap(Matrix& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(rows_, other.rows_);
  std::swap(cols_, other.cols_);
}

}  // namespace lamina
