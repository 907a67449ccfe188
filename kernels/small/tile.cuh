#pragma once

// One block's tile of a small product. The tile is small so that there are enough to fill the card,
// and the warps share out its depth, in slices. Each brings its own slices through registers into
// shared memory, and they meet only to add up their sums, in a fixed order. Where tiles are still
// too few, the blocks along z share out the depth of each.

#include "reduce.cuh"

namespace lamina::cuda::small {

inline constexpr int tile_cols = 32;
inline constexpr int slice_depth = 16;
/// A slice for each warp.
inline constexpr int turn_depth = block_warps * slice_depth;
/// A block is this many threads across, and each ends with one pack of the tile.
inline constexpr int tile_packs = tile_cols / 4;

__device__ __forceinline__ int lane() { return thread_rank() % warp_size; }

/// A slice of one operand in shared memory, with `Lines` rows of a or columns of b at each depth.
/// Each four depths start 8 banks further on, which lets a warp transpose without conflicts.
template <int Lines>
struct alignas(16) Slice {
  float values[slice_depth * Lines + 32];

  __device__ __forceinline__ float* at(int depth, int line) {
    return values + depth * Lines + depth / 4 * 8 + line;
  }
};

/// One operand, as a warp reads it. Beyond its edges it is 0.
template <class T, int Lines>
class Reader {
 public:
  /// A line is a row of the stored matrix if `by_rows`, and otherwise a column.
  __device__ __forceinline__ Reader(const View& view, bool by_rows, int first_line, int depth)
      : data_(static_cast<const T*>(view.data) + first_line * (by_rows ? view.stride : 1)),
        rows_(by_rows ? view.rows - first_line : depth),
        cols_(by_rows ? depth : view.cols - first_line),
        stride_(view.stride),
        aligned_reach_(has_aligned_rows(data_, view.stride) ? cols_ + view.reach - view.cols : 0),
        by_rows_(by_rows),
        row_(by_rows ? lane() / 4 : lane() / (Lines / 4)),
        col_(4 * (by_rows ? lane() % 4 : lane() % (Lines / 4))) {}

  /// Starts to load the slice from this depth. Converting it here would wait for the loads.
  __device__ __forceinline__ void fetch(int depth) {
    const int row = row_ + (by_rows_ ? 0 : depth);
    const int col = col_ + (by_rows_ ? depth : 0);
    const int step = by_rows_ ? rows_at_once : depths_at_once;
    const T* from = data_ + row * stride_ + col;
    kept_ = cols_ - col;
    const auto exists = [&](int i) { return row + i * step < rows_ && kept_ > 0; };
    if (col + 4 <= aligned_reach_) {
      unrolled<packs>([&](int i) {
        fetched_[i] = exists(i) ? *reinterpret_cast<const Raw*>(from + i * step * stride_) : Raw{};
      });
      return;
    }
    unrolled<packs>([&](int i) {
      unrolled<4>([&](int j) {
        fetched_[i].elements[j] = exists(i) && j < kept_ ? from[i * step * stride_ + j] : T{};
      });
    });
  }

  /// The column just past the stored matrix's last gets `beyond`.
  __device__ __forceinline__ void deliver(Slice<Lines>& slice, float beyond = 0) const {
    Pack<4> values[packs];
    unrolled<packs>([&](int i) { values[i] = widened(fetched_[i]); });
    if (kept_ < 4) {
      unrolled<packs>([&](int i) {
        values[i] = make_pack<4>([&](int j) {
          return j < kept_ ? values[i][j] : j == kept_ ? beyond : 0;
        });
      });
    }
    if (by_rows_) {
      float* to = slice.at(col_, row_);
      unrolled<packs * 4>(
          [&](int i) { to[i % 4 * Lines + i / 4 * rows_at_once] = values[i / 4][i % 4]; });
    } else {
      unrolled<packs>([&](int i) { store(slice.at(row_ + i * depths_at_once, col_), values[i]); });
    }
  }

 private:
  using Raw = Stored<T, 4>;

  static constexpr int packs = slice_depth * Lines / (4 * warp_size);
  static constexpr int rows_at_once = Lines / packs;
  static constexpr int depths_at_once = slice_depth / packs;

  const T* data_;  // This and the sizes count from the first line.
  int rows_;
  int cols_;
  int stride_;
  int aligned_reach_;
  bool by_rows_;
  int row_;  // Of this lane's first pack, within a slice as it is stored.
  int col_;
  int kept_ = 0;  // How many columns there are from that of the packs on.
  Raw fetched_[packs];
};

/// A warp's shared memory.
template <int Rows>
union Workbench {
  struct {
    Slice<Rows> a;
    Slice<tile_cols> b;
  } slices;
  float sums[Rows][tile_cols];
};

/// The block's share of the tile of a b. Thread (x, y) gets pack x of row y, if y is under Rows.
/// Where the lines of b are its columns, it gets one more that holds `beyond`.
template <class T, int Rows>
__device__ __forceinline__ Pack<4> multiply_tile(Reader<T, Rows> a, Reader<T, tile_cols> b,
                                                 int depth, float beyond = 0) {
  constexpr int own_rows = Rows * tile_packs / warp_size;
  __shared__ Workbench<Rows> benches[block_warps];
  const int warp = thread_rank() / warp_size;
  const int own_row = lane() / tile_packs * own_rows;
  const int own_col = 4 * threadIdx.x;
  auto& slices = benches[warp].slices;

  Pack<4> sums[own_rows] = {};
  int next = blockIdx.z * turn_depth + warp * slice_depth;
  const auto fetch = [&] {
    if (next >= depth) return;
    a.fetch(next);
    b.fetch(next);
  };
  fetch();
#pragma unroll 1
  while (next < depth) {
    a.deliver(slices.a);
    b.deliver(slices.b, beyond);
    next += gridDim.z * turn_depth;
    fetch();
    __syncwarp();
    unrolled<slice_depth>([&](int k) {
      const Pack<own_rows> left = load<own_rows>(slices.a.at(k, own_row));
      const Pack<4> right = load<4>(slices.b.at(k, own_col));
      unrolled<own_rows * 4>([&](int i) { sums[i / 4][i % 4] += left[i / 4] * right[i % 4]; });
    });
    __syncwarp();
  }

  unrolled<own_rows>([&](int i) { store(&benches[warp].sums[own_row + i][own_col], sums[i]); });
  __syncthreads();
  Pack<4> total = {};
  if (threadIdx.y >= Rows) return total;
  unrolled<block_warps>([&](int from) {
    const Pack<4> part = load<4>(&benches[from].sums[threadIdx.y][own_col]);
    unrolled<4>([&](int i) { total[i] += part[i]; });
  });
  return total;
}

/// What a block leaves in the scratch memory for the others of its tile.
inline constexpr int share_floats = 4 * block_size;

/// Adds up the shares of a tile in the last of its blocks to finish, and returns whether this is
/// it.
__device__ __forceinline__ bool add_shares(Pack<4>& sums, bool has_row, Scratch* scratch) {
  if (gridDim.z == 1) return true;
  const unsigned tile = blockIdx.y * gridDim.x + blockIdx.x;
  float* const shares = scratch->partials + tile * gridDim.z * share_floats + 4 * thread_rank();
  if (has_row) store(shares + blockIdx.z * share_floats, sums);
  if (!is_last_block(&scratch->tickets[tile], gridDim.z)) return false;
  if (!has_row) return true;
  sums = {};
#pragma unroll 8
  for (unsigned from = 0; from < gridDim.z; ++from) {
    const Pack<4> share = load<4>(shares + from * share_floats);
    unrolled<4>([&](int i) { sums[i] += share[i]; });
  }
  return true;
}

}  // namespace lamina::cuda::small
