#include "backend/cuda/measure.h"

#include <curand.h>

#include <algorithm>
#include <array>
#include <string>

namespace lamina::cuda {
namespace {

constexpr Index float_bytes = sizeof(float);

void check(curandStatus_t status) {
  if (status == CURAND_STATUS_SUCCESS) return;
  throw Error(ErrorKind::device, "cuRAND failed with status " + std::to_string(status));
}

double fastest(Executor& executor, const std::function<void()>& queue) {
  return std::min({executor.time(queue), executor.time(queue), executor.time(queue)});
}

/// Doubles the size until one run is long enough to have filled the device and outgrown its
/// caches, or until memory is short. Returns the last size's work per second.
template <class Seconds, class Work>
double rate_at_scale(Index size, Index largest, Seconds seconds_at, Work work_at) {
  constexpr double long_enough = 2e-3;
  double seconds = seconds_at(size);
  while (seconds < long_enough && 2 * size <= largest) seconds = seconds_at(size *= 2);
  return work_at(static_cast<double>(size)) / seconds;
}

double copy_seconds(Executor& executor, cudaStream_t stream, Index bytes) {
  const auto from = executor.allocate(bytes);
  const auto to = executor.allocate(bytes);
  executor.fill_random(static_cast<float*>(from.get()), bytes / float_bytes);
  return fastest(executor, [&] {
    cuda::check(cudaMemcpyAsync(to.get(), from.get(), bytes, cudaMemcpyDeviceToDevice, stream),
                "copy");
  });
}

double product_seconds(Executor& executor, Precision precision, Index side) {
  const Element element = executor.target(precision).element;
  const std::array blocks = {executor.allocate(side * side * float_bytes),
                             executor.allocate(side * side * size_of(element)),
                             executor.allocate(sizeof(Cursor))};
  // Random operands, since a GPU multiplies zeros faster. They are gathered to convert them.
  auto* random = static_cast<float*>(blocks[0].get());
  executor.fill_random(random, side * side);
  const Cursor cursor = {{random, side}, {}, {}, {}};
  executor.write(blocks[2].get(), &cursor, sizeof cursor);
  const View operand = {blocks[1].get(), side, side, side, side, element};
  const View result = {random, side, side, side, side, element};
  const Op gather = Gather{static_cast<const Cursor*>(blocks[2].get()), operand};
  executor.compile({&gather, 1}, 1)->run(1);

  const Op product = Gemm{operand, false, operand, true, result, precision};
  const auto routine = executor.compile({&product, 1}, 1);
  return fastest(executor, [&] { routine->run(1); });
}

}  // namespace

double time_with_events(cudaStream_t stream, const std::function<void()>& queue) {
  const Event start = make_event(cudaEventDefault);
  const Event stop = make_event(cudaEventDefault);
  record(start, stream);
  queue();
  record(stop, stream);
  cuda::check(cudaEventSynchronize(stop.get()), "finish its work");
  float milliseconds = 0;
  cuda::check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "read a timer");
  return milliseconds / 1e3;
}

void fill_uniform(cudaStream_t stream, float* values, Index count) {
  const auto generator =
      make<Owned<curandGenerator_t, curandDestroyGenerator>>([](curandGenerator_t* made) {
        check(curandCreateGenerator(made, CURAND_RNG_PSEUDO_PHILOX4_32_10));
      });
  check(curandSetStream(generator.get(), stream));
  check(curandGenerateUniform(generator.get(), values, count));
  synchronize(stream);
}

Ceilings measure_ceilings(Executor& executor, cudaStream_t stream, Precision precision) {
  const Index room = std::min(executor.free_bytes() / 4, Index{1} << 30);
  const auto largest_side = static_cast<Index>(std::sqrt(static_cast<double>(room) / float_bytes));
  return {
      rate_at_scale(
          Index{1} << 20, room, [&](Index bytes) { return copy_seconds(executor, stream, bytes); },
          [](double bytes) { return 2 * bytes; }),
      rate_at_scale(
          256, largest_side, [&](Index side) { return product_seconds(executor, precision, side); },
          [](double side) { return 2 * side * side * side; })};
}

}  // namespace lamina::cuda
