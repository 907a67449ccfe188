#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <memory>

#include "support/samples.h"

namespace lamina::testing {

inline void expect_success(cudaError_t status) { EXPECT_EQ(status, cudaSuccess); }

/// A copy of a matrix on the current GPU. It is unaligned, and `gap` floats lie after each row.
class GpuMatrix {
 public:
  explicit GpuMatrix(const Matrix& values, Index gap = 1)
      : image_(filled(values.rows(), values.cols() + gap, between_rows)) {
    for (Index row = 0; row < values.rows(); ++row)
      std::copy_n(values.view().slice(row, 1).data, values.cols(), &image_(row, 0));
    void* block = nullptr;
    expect_success(cudaMalloc(&block, bytes() + sizeof(float)));
    block_ = {block, cudaFree};
    span_ = {static_cast<float*>(block) + 1, values.rows(), values.cols(), image_.cols(),
             Memory::device};
    expect_success(cudaMemcpy(span_.data, image_.data(), bytes(), cudaMemcpyHostToDevice));
    expect_success(cudaDeviceSynchronize());
  }

  [[nodiscard]] MatrixSpan span() const { return span_; }

  /// Waits for the stream alone, and checks that the gaps are as they were.
  Floats read(cudaStream_t stream) {
    expect_success(
        cudaMemcpyAsync(image_.data(), span_.data, bytes(), cudaMemcpyDeviceToHost, stream));
    expect_success(cudaStreamSynchronize(stream));
    EXPECT_EQ(std::ranges::count(image_.values(), between_rows),
              span_.rows * (span_.stride - span_.cols));
    return values_of(Matrix(MatrixView{image_.data(), span_.rows, span_.cols, span_.stride}));
  }

 private:
  static constexpr float between_rows = 12345;

  [[nodiscard]] std::size_t bytes() const { return image_.values().size_bytes(); }

  Matrix image_;
  std::shared_ptr<void> block_;
  MatrixSpan span_;
};

}  // namespace lamina::testing
