#pragma once

// Reductions in a fixed order, with no floating-point atomics, so that results repeat bit for bit.
// A `Part` is a Sums or a Moments. Every thread of the block must make each call.

#include <type_traits>

#include "formulas.cuh"
#include "launch.cuh"
#include "pack.cuh"

namespace lamina::cuda {

inline constexpr unsigned whole_warp = 0xFFFFFFFF;

/// What holds all the lanes of a row. Within a warp they need no barrier and no shared memory.
enum class Within { warp, block };

/// Combines a value over the lanes that share a row, and gives each of them the result.
template <Within within, class Combine>
__device__ __forceinline__ float across_row(float value, Combine combine) {
  const int warps = within == Within::block ? blockDim.x / warp_size : 0;
  for (int distance = (warps > 1 ? warp_size : blockDim.x) / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(whole_warp, value, distance));
  }
  if constexpr (within == Within::block) {
    if (warps <= 1) return value;
    __shared__ float parts[block_warps];
    if (threadIdx.x % warp_size == 0) parts[thread_rank() / warp_size] = value;
    __syncthreads();
    const float* own = parts + threadIdx.y * warps;
    value = own[0];
    for (int i = 1; i < warps; ++i) value = combine(value, own[i]);
    __syncthreads();
  }
  return value;
}

template <Within within = Within::block>
__device__ __forceinline__ float row_sum(float value) {
  return across_row<within>(value, [](float a, float b) { return a + b; });
}

/// Calls `use(row, cols)` for each of this thread's rows under tile_rows. Lanes with no row left
/// still take part in reductions: they get a real row and no columns.
template <class Use>
__device__ __forceinline__ void for_each_row(const View& view, Use use) {
  for (Index row = first_row(); row - threadIdx.y < view.rows; row += row_step()) {
    const bool real = row < view.rows;
    use(real ? row : view.rows - 1, real ? static_cast<int>(view.cols) : 0);
  }
}

/// Calls `use(col)` for each of this thread's packs in a row.
template <int N, class Use>
__device__ __forceinline__ void for_each_pack(int cols, Use use) {
  for (int col = threadIdx.x * N; col < cols; col += blockDim.x * N) use(col);
}

/// The shared memory for a merge. Lanes come last, so that neighbours use neighbouring banks.
template <class Part, int N = 1>
using MergeSpace =
    std::remove_extent_t<decltype(Part::part)>[block_warps][N][Part::size][warp_size];

/// Merges the parts of the threads whose ranks are equal modulo `lanes`, into the first of them.
template <class Part, int N>
__device__ __forceinline__ void merge_in_block(Part (&parts)[N], int lanes,
                                               MergeSpace<Part, N>& shared) {
  for (int distance = warp_size / 2; distance >= lanes; distance /= 2) {
    unrolled<N>([&](int i) {
      Part other;
      unrolled<Part::size>(
          [&](int k) { other.part[k] = __shfl_xor_sync(whole_warp, parts[i].part[k], distance); });
      parts[i].merge(other);
    });
  }

  const int warp = thread_rank() / warp_size;
  const int lane = thread_rank() % warp_size;
  if (lane < lanes) {
    unrolled<N>([&](int i) {
      unrolled<Part::size>([&](int k) { shared[warp][i][k][lane] = parts[i].part[k]; });
    });
  }
  __syncthreads();
  if (thread_rank() < lanes) {
#pragma unroll(N* Part::size <= 8 ? block_warps : 1)
    for (int from = 1; from < block_warps; ++from) {
      unrolled<N>([&](int i) {
        Part other;
        unrolled<Part::size>([&](int k) { other.part[k] = shared[from][i][k][lane]; });
        parts[i].merge(other);
      });
    }
  }
  __syncthreads();
}

/// The same in static shared memory.
template <class Part, int N>
__device__ __forceinline__ void merge_in_block(Part (&parts)[N], int lanes) {
  __shared__ MergeSpace<Part, N> shared;
  merge_in_block(parts, lanes, shared);
}

/// For one thread, after a barrier: whether its block is the last of `blocks` to get here. The last
/// sees all that the others did before. The ticket is left at zero for the next kernel.
__device__ __forceinline__ bool draws_last_ticket(unsigned* ticket, unsigned blocks) {
  __threadfence();
  const bool last = atomicInc(ticket, blocks - 1) == blocks - 1;
  __threadfence();
  return last;
}

/// The same for the whole block.
__device__ __forceinline__ bool is_last_block(unsigned* ticket, unsigned blocks) {
  __shared__ bool last;
  __syncthreads();
  if (thread_rank() == 0) last = draws_last_ticket(ticket, blocks);
  __syncthreads();
  return last;
}

__device__ __forceinline__ bool is_last_in_strip(Scratch* scratch) {
  return is_last_block(&scratch->tickets[blockIdx.x], gridDim.y);
}

/// Merges each thread's parts down the columns of its strip. Returns true in one thread for each
/// pack, whose parts then hold the totals.
template <class Part, int N>
__device__ __forceinline__ bool reduce_columns(Part (&parts)[N], Scratch* scratch) {
  merge_in_block(parts, blockDim.x);
  if (gridDim.y == 1) return threadIdx.y == 0;

  const auto partial = [&](int band, int k) {
    const int block = blockIdx.x * gridDim.y + band;
    return scratch->partials + ((block * Part::size + k) * blockDim.x + threadIdx.x) * N;
  };
  if (threadIdx.y == 0) {
    unrolled<Part::size>([&](int k) {
      store(partial(blockIdx.y, k), make_pack<N>([&](int i) { return parts[i].part[k]; }));
    });
  }
  if (!is_last_in_strip(scratch)) return false;

  unrolled<N>([&](int i) { parts[i] = {}; });
#pragma unroll 2
  for (unsigned band = threadIdx.y; band < gridDim.y; band += blockDim.y) {
    Part others[N];
    unrolled<Part::size>([&](int k) {
      const Pack<N> pack = load<N>(partial(band, k));
      unrolled<N>([&](int i) { others[i].part[k] = pack[i]; });
    });
    unrolled<N>([&](int i) { parts[i].merge(others[i]); });
  }
  merge_in_block(parts, blockDim.x);
  return threadIdx.y == 0;
}

/// The sum of a gradient's rows, which is a bias's gradient.
template <int N>
struct BiasGradient {
  Sums<float, 1> sums[N] = {};

  __device__ __forceinline__ void add(const Pack<N>& delta) {
    unrolled<N>([&](int i) { sums[i].part[0] += delta[i]; });
  }

  /// With no destination it does nothing.
  __device__ __forceinline__ void finish(float* destination, int col, int cols, Scratch* scratch) {
    if (destination == nullptr || !reduce_columns(sums, scratch) || col >= cols) return;
    store_within(destination, col, cols, make_pack<N>([&](int i) { return sums[i].part[0]; }));
  }
};

/// Sums a value over a grid made by tile_flat. Returns true in the one thread that gets the total.
__device__ __forceinline__ bool sum_over_grid(double& value, Scratch* scratch) {
  Sums<double, 1> sum[1] = {{{value}}};
  merge_in_block(sum, 1);
  if (gridDim.y > 1) {
    if (thread_rank() == 0) scratch->sums[blockIdx.y] = sum[0].part[0];
    if (!is_last_in_strip(scratch)) return false;
    sum[0] = {};
    for (unsigned block = thread_rank(); block < gridDim.y; block += block_size) {
      sum[0].part[0] += scratch->sums[block];
    }
    merge_in_block(sum, 1);
  }
  value = sum[0].part[0];
  return thread_rank() == 0;
}

}  // namespace lamina::cuda
