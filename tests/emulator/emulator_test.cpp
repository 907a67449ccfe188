// The emulator runs sound kernels, and exposes each kind of fault.

#include <cuda_runtime.h>
#include <gmock/gmock.h>

#include <vector>

namespace lamina::cuda {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::IsNan;
using ::testing::Ne;

constexpr unsigned whole_warp = 0xFFFFFFFF;
constexpr int threads = 64;

/// Launches a kernel in both orders, each time on fresh memory, and returns all that it left there.
template <class... Arguments>
std::vector<float> run(void (*kernel)(float*, Arguments...), int blocks, int floats,
                       Arguments... arguments) {
  cudaLaunchConfig_t config = {};
  config.gridDim = blocks;
  config.blockDim = threads;
  const std::size_t bytes = floats * sizeof(float);
  std::vector<float> results(std::size_t{2} * floats);
  for (float* result : {results.data(), results.data() + floats}) {
    void* memory = nullptr;
    cudaMalloc(&memory, bytes);
    EXPECT_EQ(cudaLaunchKernelEx(&config, kernel, static_cast<float*>(memory), arguments...),
              cudaSuccess);
    cudaMemcpyAsync(result, memory, bytes, cudaMemcpyDeviceToHost);
    cudaFree(memory);
  }
  return results;
}

__global__ void write_ones(float* out, int offset) {
  out[static_cast<int>(threadIdx.x) + offset] = 1;
}

TEST(Emulator, MemoryStartsAsNan) {
  EXPECT_THAT(run(write_ones, 1, threads, 0), Each(1));
  EXPECT_THAT(run(write_ones, 1, threads + 1, 0), Contains(IsNan()).Times(2));
}

TEST(Emulator, CatchesOverruns) {
  EXPECT_DEATH(run(write_ones, 1, threads, 1), "outside every allocation.*thread \\(63, 0, 0\\)");
  EXPECT_DEATH(run(write_ones, 1, threads - 1, 0), "byte 252 of an allocation of 252 bytes");
  EXPECT_DEATH(run(write_ones, 1, threads, -1), "byte -4 of an allocation");
}

TEST(Emulator, CatchesCopiesToHostMemory) {
  float value = 0;
  EXPECT_DEATH(cudaMemcpyAsync(&value, &value, sizeof value, cudaMemcpyHostToDevice),
               "not within one device allocation");
}

__global__ void write_vector(float* out, int offset) {
  *reinterpret_cast<float4*>(out + offset) = {1, 1, 1, 1};
}

__global__ void write_shared(float* out, int offset) {
  __shared__ float shared[threads];
  shared[threadIdx.x + offset] = 1;
  *out = shared[threadIdx.x];
}

TEST(Emulator, CatchesMisalignmentAndOverrunsOfSharedMemory) {
  EXPECT_THAT(run(write_vector, 1, 4, 0), Each(1));
  EXPECT_DEATH(run(write_vector, 1, 8, 1), "misaligned");
  EXPECT_THAT(run(write_shared, 1, 1, 0), Each(1));
  EXPECT_DEATH(run(write_shared, 1, 1, 1), "outside its array");
}

enum class Omit { nothing, barrier_before_reading, barrier_before_reuse };

/// One thread tells the others 1 and then 2, which they add up.
__global__ void broadcast(float* out, unsigned speaker, Omit omit) {
  __shared__ float message;
  float sum = 0;
  for (const float value : {1.0f, 2.0f}) {
    if (threadIdx.x == speaker) message = value;
    if (omit != Omit::barrier_before_reading) __syncthreads();
    sum += message;
    if (omit != Omit::barrier_before_reuse) __syncthreads();
  }
  out[threadIdx.x] = sum;
}

TEST(Emulator, ExposesAMissingBarrierWhicheverThreadWrites) {
  for (const unsigned speaker : {0, threads - 1}) {
    EXPECT_THAT(run(broadcast, 1, threads, speaker, Omit::nothing), Each(3));
    EXPECT_THAT(run(broadcast, 1, threads, speaker, Omit::barrier_before_reading),
                Contains(IsNan()));
    EXPECT_THAT(run(broadcast, 1, threads, speaker, Omit::barrier_before_reuse), Contains(Ne(3)));
  }
}

/// Two blocks write ones, and the last to draw a ticket doubles them all.
__global__ void hand_over(float* out, unsigned* ticket, bool waits_for_writes) {
  __shared__ bool last;
  out[blockIdx.x * threads + threadIdx.x] = 1;
  if (waits_for_writes) __syncthreads();
  if (threadIdx.x == 0) last = atomicInc(ticket, 1) == 1;
  __syncthreads();
  if (!last) return;
  out[threadIdx.x] *= 2;
  out[threads + threadIdx.x] *= 2;
}

TEST(Emulator, ExposesATicketThatIsDrawnBeforeTheWritesItAnnounces) {
  unsigned ticket = 0;
  EXPECT_THAT(run(hand_over, 2, 2 * threads, &ticket, true), Each(2));
  EXPECT_THAT(run(hand_over, 2, 2 * threads, &ticket, false), Contains(Ne(2)));
}

__global__ void sum_lanes(float* out, unsigned participants) {
  if (threadIdx.x >= participants) return;
  auto sum = static_cast<float>(threadIdx.x % 32);
  for (int distance = 16; distance > 0; distance /= 2)
    sum += __shfl_xor_sync(whole_warp, sum, distance);
  __syncthreads();
  out[threadIdx.x] = sum;
}

TEST(Emulator, CatchesThreadsThatMissAShuffleOrABarrier) {
  EXPECT_THAT(run(sum_lanes, 1, threads, 64U), Each(31 * 32 / 2));
  EXPECT_DEATH(run(sum_lanes, 1, threads, 63U), "waits for its warp at .*thread 63 has returned");
  EXPECT_DEATH(run(sum_lanes, 1, threads, 32U), "waits for its block at .*thread 32 has returned");
}

__global__ void await_in_some(unsigned participants) {
  if (threadIdx.x < participants) cudaGridDependencySynchronize();
}

TEST(Emulator, CatchesAnEarlyKernelThatDoesNotWait) {
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  const cudaLaunchConfig_t config = {2, threads, 0, nullptr, &early, 1};
  EXPECT_EQ(cudaLaunchKernelEx(&config, await_in_some, 64U), cudaSuccess);
  EXPECT_DEATH(cudaLaunchKernelEx(&config, await_in_some, 63U), "not every thread waits");
}

}  // namespace
}  // namespace lamina::cuda
