// Feeds lamina from this program's kernels, on its own stream, and trains with a loss of its own.
// The network learns a bound that 90% of some noisy readings stay under. Nothing is copied and
// nothing waits until the end.
//
// Usage: example_own_kernels [STEPS]

#include <cuda_runtime.h>
#include <lamina/lamina.h>
#include <cstdio>
#include <stdexcept>
#include <string>

constexpr int rows = 256;
constexpr float quantile = 0.9f;

__device__ float uniform(unsigned key) {
  for (int round = 0; round < 3; ++round) key = (key ^ (key >> 16)) * 0x45d9f3bu;
  return static_cast<float>(key >> 8) * 0x1p-24f;
}

// A parabola, with noise that is uniform in [0, 0.5).
__global__ void simulate(int batch, float* x, float* y) {
  const unsigned row = threadIdx.x;
  const unsigned key = 2 * (batch * rows + row);
  x[row] = 2 * uniform(key) - 1;
  y[row] = x[row] * x[row] + 0.5f * uniform(key + 1);
}

// The gradient of the mean pinball loss, whose minimum is at the quantile.
__global__ void pinball_gradient(const float* bound, const float* y, float* gradient) {
  const unsigned row = threadIdx.x;
  gradient[row] = (y[row] > bound[row] ? -quantile : 1 - quantile) / rows;
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// One value for each row of a batch, on the GPU.
class GpuColumn {
 public:
  GpuColumn() { check(cudaMalloc(&data_, rows * sizeof(float))); }
  GpuColumn(const GpuColumn&) = delete;
  ~GpuColumn() { cudaFree(data_); }

  float* data() const { return data_; }
  lamina::MatrixSpan span() const { return {data_, rows, 1, lamina::Memory::device}; }

 private:
  float* data_ = nullptr;
};

/// Returns the mean distance from the learnt bound to the true one.
float learn_bound(int steps, cudaStream_t stream) {
  using namespace lamina;
  const GpuColumn x, y, bound, gradient;
  Model model = sequential(1, {Linear{16}, Tanh{}, Linear{16}, Tanh{}, Linear{1}});
  Trainer trainer(model, Adam{.lr = 0.03}, {.device = Device::cuda(0, stream)});

  for (int step = 0; step < steps; ++step) {
    if (step == steps * 3 / 4) trainer.set_learning_rate(0.003);
    simulate<<<1, rows, 0, stream>>>(step, x.data(), y.data());
    trainer.forward(x.span(), bound.span());
    pinball_gradient<<<1, rows, 0, stream>>>(bound.data(), y.data(), gradient.data());
    trainer.backward(gradient.span());
    trainer.update();
  }
  simulate<<<1, rows, 0, stream>>>(steps, x.data(), y.data());
  trainer.predict(x.span(), bound.span());
  check(cudaGetLastError());

  float at[rows];
  float learnt[rows];
  check(cudaMemcpyAsync(at, x.data(), sizeof at, cudaMemcpyDeviceToHost, stream));
  check(cudaMemcpyAsync(learnt, bound.data(), sizeof learnt, cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  float error = 0;
  for (int row = 0; row < rows; ++row)
    error += fabsf(learnt[row] - (at[row] * at[row] + 0.5f * quantile)) / rows;
  return error;
}

int main(int argc, char** argv) try {
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess || count == 0) {
    std::puts("there is no GPU");
    return 77;
  }
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const float error = learn_bound(argc > 1 ? std::stoi(argv[1]) : 200, stream);
  check(cudaStreamDestroy(stream));  // Only now, as the trainer uses it to the last.
  std::printf("the bound is off by %.3f on average\n", error);
  return error < 0.03f ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
