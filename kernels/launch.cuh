#pragma once

// How threads are laid over a matrix, and the one place where kernels are launched.
//
// A block is `lanes` threads across, each with a pack of neighbouring columns, by as many rows as
// make 256 threads. Blocks step down the matrix until it is covered.

#include <cuda_runtime.h>

#include <algorithm>
#include <bit>

#include "check.h"
#include "kernels.h"

namespace lamina::cuda {

inline constexpr int warp_size = 32;
inline constexpr int block_size = 256;
inline constexpr int block_warps = block_size / warp_size;

struct Tiling {
  dim3 grid;
  dim3 block;
  int shared_bytes = 0;  ///< For dynamic_shared.
};

inline Tiling tile(Index rows, Index packs, int most_lanes, Index most_strips, Index most_blocks) {
  const auto lanes = std::min<Index>(most_lanes, std::bit_ceil(static_cast<unsigned>(packs)));
  const Index strips = std::min(ceil_div(packs, lanes), most_strips);
  const Index bands = ceil_div(rows, block_size / lanes);
  // Equal shares: one more pass by a few blocks would leave the rest of the device idle.
  const Index passes = ceil_div(bands, std::max<Index>(most_blocks / strips, 1));
  return {dim3(strips, ceil_div(bands, passes)), dim3(lanes, block_size / lanes)};
}

/// Kernels that reduce columns run as one wave of this many blocks on each multiprocessor, and
/// promise as much in their launch bounds. More would lengthen the last block's sum over the rest.
inline constexpr int column_blocks_each = 4;

inline Index column_blocks(const Queue& queue) {
  return std::min(column_blocks_each * queue.card.multiprocessors, most_reducing_blocks);
}

/// For independent elements. Blocks lie side by side in strips, so each thread keeps its columns.
inline Tiling tile_elements(Index rows, Index packs, const Queue& queue) {
  return tile(rows, packs, block_size, packs, 32 * queue.card.multiprocessors);
}

/// The same for reduce_columns, whose strips are a warp wide.
inline Tiling tile_columns(Index rows, Index packs, const Queue& queue) {
  return tile(rows, packs, warp_size, packs, column_blocks(queue));
}

/// For reductions along rows, which their lanes step along. Warps that share a row must meet at
/// barriers, so they do that only to spare each thread more than two packs.
inline Tiling tile_rows(Index rows, Index packs, const Queue& queue) {
  const Index lanes = packs <= warp_size ? packs : std::max<Index>(ceil_div(packs, 2), warp_size);
  return tile(rows, lanes, block_size, 1, reducing_blocks(queue.card.multiprocessors));
}

/// For a flat array, as a matrix of one column.
inline Tiling tile_flat(Index items, const Queue& queue) { return tile_rows(items, 1, queue); }

__device__ __forceinline__ int thread_rank() { return threadIdx.y * blockDim.x + threadIdx.x; }

__device__ __forceinline__ int first_pack() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ __forceinline__ Index first_row() {
  return Index{blockIdx.y} * blockDim.y + threadIdx.y;
}

__device__ __forceinline__ Index row_step() { return Index{gridDim.y} * blockDim.y; }

/// Every kernel's first statement. From sm_90 on, a kernel is launched while the one before it
/// still runs, and waits here for that one's results. Then it lets the next be launched.
__device__ __forceinline__ void take_turn() {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

#ifdef __CUDACC__
/// The block's Tiling::shared_bytes, aligned to 16.
__device__ __forceinline__ void* dynamic_shared() {
  extern __shared__ uint4 dynamic_memory[];
  return dynamic_memory;
}
#endif

template <class... Parameters, class... Arguments>
void launch(const char* action, void (*kernel)(Parameters...), const Tiling& tiling,
            const Queue& queue, const Arguments&... arguments) {
  cudaLaunchConfig_t config = {};
  config.gridDim = tiling.grid;
  config.blockDim = tiling.block;
  config.dynamicSmemBytes = tiling.shared_bytes;
  config.stream = queue.stream;
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  config.attrs = &early;
  config.numAttrs = queue.card.architecture >= 90 ? 1 : 0;
  if (tiling.shared_bytes > 48 << 10) {
    // All that the card has, since another thread may be launching this kernel with more. So a
    // kernel with dynamic shared memory can have no static.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               queue.card.block_shared_bytes),
          action);
  }
  check(cudaLaunchKernelEx(&config, kernel, arguments...), action);
}

}  // namespace lamina::cuda
