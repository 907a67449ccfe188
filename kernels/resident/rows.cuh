#pragma once

// A band's way through the links and back. A thread has four rows and up to four units at a time,
// so that each value which it reads from shared memory serves up to four products.

#include "mask.cuh"
#include "resident/home.cuh"
#include "resident/loss.cuh"

namespace lamina::cuda::resident {

/// Sums for a quad of rows in each of N neighbouring units.
template <int N>
struct Patch {
  Quad units[N];

  template <class Weight>
  __device__ __forceinline__ void add(const Quad x, Weight weight) {
    unrolled<N>([&](int unit) {
      unrolled<4>([&](int row) { units[unit][row] += x[row] * weight(unit); });
    });
  }
};

/// Hands a constant to a lambda.
template <int N>
struct Width {};

template <class Use>
__device__ __forceinline__ void with_grain(int grain, Use use) {
  if (grain == 1) return use(Width<1>());
  if (grain == 2) return use(Width<2>());
  use(Width<4>());
}

/// Calls `use(width, tile, index)` for runs of the `count` inputs or outputs in a line of tiles,
/// which are `stride` apart. Their widths are constants, so that each run's loads overlap.
template <class Use>
__device__ __forceinline__ void for_each_run(int count, const float* tile, int stride, Use use) {
  const float* const last = tile + (count >> 2) * stride;
#pragma unroll 1
  for (; tile != last; tile += stride) use(Width<4>(), tile, 0);
  if ((count & 2) != 0) use(Width<2>(), tile, 0);
  if ((count & 1) != 0) use(Width<1>(), tile, count & 2);
}

/// x Wᵀ + bias, for the outputs from `first`.
template <int N>
__device__ __forceinline__ Patch<N> weigh(const Wiring& link, Across<Quad> inputs, int first) {
  const Tile& tile = shared_at<Tile>(link.tiles_at)[(first >> 2) * link.tiles_across];
  const Pack<N> bias = load<N>(&tile.bias[first & 3]);
  Patch<N> sums;
  unrolled<N>([&](int unit) { sums.units[unit] = make_quad([&](int) { return bias[unit]; }); });
  for_each_run(link.inputs, &tile.weights[0][first & 3], Tile::floats,
               [&]<int width>(Width<width>, const float* weights, int input) {
                 unrolled<width>([&](int i) {
                   const Pack<N> weight = load<N>(weights + 4 * (input + i));
                   sums.add(inputs.take(), [&](int unit) { return weight[unit]; });
                 });
               });
  return sums;
}

/// delta W, for the inputs from `first`.
template <int N>
__device__ __forceinline__ Patch<N> weigh_back(const Wiring& link, Across<Quad> deltas, int first) {
  const Tile& tile = shared_at<Tile>(link.tiles_at)[first >> 2];
  Patch<N> sums = {};
  for_each_run(
      link.outputs, &tile.weights[first & 3][0], link.tiles_across * Tile::floats,
      [&]<int width>(Width<width>, const float* weights, int output) {
        Pack<width> weight[N];
        unrolled<N>([&](int unit) { weight[unit] = load<width>(weights + 4 * unit + output); });
        unrolled<width>(
            [&](int i) { sums.add(deltas.take(), [&](int unit) { return weight[unit][i]; }); });
      });
  return sums;
}

__device__ __forceinline__ void multiply(Quad& destination, const Quad& factors) {
  Quad x = destination;
  unrolled<4>([&](int row) { x[row] *= factors[row]; });
  destination = x;
}

/// One thread's share of each band. Every thread of the block must make the same calls.
///
/// It keeps in registers what every link needs of the floorplan, since each read from shared memory
/// that another depends on adds to a step's latency.
class OwnRows {
 public:
  /// Leaves each row's tally and deltas. `first_row` is the band's place in its batch.
  __device__ __forceinline__ void train(Band band, int first_row, int steps_taken) const {
    if (is_idle(band)) return;
    const bool seated = seat_.index < band.quads();
    const int place = band.first_quad + seat_.index;
#pragma unroll 1
    for (int i = 0; i < depth_; ++i) {
      if (seated) {
        const Wiring link = plan().links[i];
        with_grain(link.grain, [&]<int N>(Width<N>) { forward<true, N>(link, place); });
        if (link.drops) drop(i, place, first_row, books().first_step + steps_taken);
      }
      meet();
    }
    judge<true>(band);
#pragma unroll 1
    for (int i = depth_ - 1; i > first_trained_; --i) {
      const Wiring link = plan().links[i];
      const Wiring earlier = plan().links[i - 1];
      meet();
      if (!seated) continue;
      with_grain(earlier.grain, [&]<int N>(Width<N>) { backward<N>(link, earlier, place); });
    }
  }

  /// Leaves each row's tally.
  __device__ __forceinline__ void validate(Band band) const {
    if (is_idle(band)) return;
#pragma unroll 1
    for (int i = 0; i < depth_; ++i) {
      if (seat_.index < band.quads()) {
        const Wiring link = plan().links[i];
        const int place = band.first_quad + seat_.index;
        with_grain(link.grain, [&]<int N>(Width<N>) { forward<false, N>(link, place); });
      }
      meet();
    }
    judge<false>(band);
  }

 private:
  __device__ __forceinline__ bool is_idle(Band band) const { return team_row_ >= band.rows; }

  /// Waits for the team.
  __device__ __forceinline__ void meet() const {
    if (seating_.by_warp) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  __device__ __forceinline__ Across<Quad> across(int planes_at, int place) const {
    return {planes_at, place, plane_bytes_};
  }

  /// Calls `use(first)` for each group of N that this thread has among `units`.
  template <int N, class Use>
  __device__ __forceinline__ void share(int units, Use use) const {
#pragma unroll 1
    for (int first = N * seat_.part; first < units; first += N * seating_.parts) use(first);
  }

  template <bool training, int N>
  __device__ __forceinline__ void forward(const Wiring& link, int place) const {
    share<N>(link.outputs, [&](int first) {
      const Patch<N> sums = weigh<N>(link, across(link.inputs_at, place), first);
      with_formula<float>(link.activation, [&](auto formula) {
        unrolled_until<N>(link.outputs - first, [&](int i) {
          const Quad& z = sums.units[i];
          across(link.outputs_at, place)[first + i] =
              make_quad([&](int row) { return formula.value(z[row]); });
          if constexpr (!training) return;
          across(link.deltas_at, place)[first + i] =
              make_quad([&](int row) { return formula.slope(z[row]); });
        });
      });
    });
  }

  /// Such a link's grain is 4, as the mask's is, so a thread drops what it has itself written.
  __device__ __forceinline__ void drop(int index, int place, int first_row, Index step) const {
    const Wiring& link = plan().links[index];
    const DropoutRule& rule = model().chain.links[index].dropout;
    share<4>(link.outputs, [&](int first) {
      Pack<4> masks[4];
      unrolled<4>([&](int row) {
        masks[row] = dropout_factors(rule, step, first_row + 4 * seat_.index + row, first / 4);
      });
      unrolled_until<4>(link.outputs - first, [&](int i) {
        const Quad factors = make_quad([&](int row) { return masks[row][i]; });
        multiply(across(link.outputs_at, place)[first + i], factors);
        multiply(across(link.deltas_at, place)[first + i], factors);
      });
    });
  }

  /// Here each of the team's threads takes single rows.
  template <bool training>
  __device__ __forceinline__ void judge(Band band) const {
    const int threads = seating_.by_warp ? warp_lanes : blockDim.x;
    const int end = lesser(team_row_ + 4 * seating_.seats, 4 * band.quads());
#pragma unroll 1
    for (int row = team_row_ + rank_in_team(seating_); row < end; row += threads) {
      shared_at<Quad>(plan().tallies_at)[row] =
          RowLoss<training>(plan().links[depth_ - 1], 4 * band.first_quad + row)
              .tally(row < band.rows);
    }
  }

  template <int N>
  __device__ __forceinline__ void backward(const Wiring& link, const Wiring& earlier,
                                           int place) const {
    share<N>(link.inputs, [&](int first) {
      const Patch<N> sums = weigh_back<N>(link, across(link.deltas_at, place), first);
      unrolled_until<N>(link.inputs - first, [&](int i) {
        multiply(across(earlier.deltas_at, place)[first + i], sums.units[i]);
      });
    });
  }

  Seating seating_ = plan().computing;
  Seat seat_{seating_};
  int team_row_ = seating_.by_warp ? 4 * seating_.seats * warp() : 0;  // The team's first.
  int plane_bytes_ = plan().plane_bytes;
  int depth_ = model().chain.depth;
  int first_trained_ = model().chain.first_trained;
};

}  // namespace lamina::cuda::resident
