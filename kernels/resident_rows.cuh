#pragma once

// A band's way through the links and back. A thread has four rows and up to four units at a time,
// so that each value which it reads from shared memory serves up to four products.

#include "mask.cuh"
#include "resident_home.cuh"
#include "resident_loss.cuh"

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

template <int N>
struct Width {};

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

/// One thread's share of a band. Every thread of the block must make the same calls.
class Journey {
 public:
  __device__ __forceinline__ Journey(const Seat& seat, Band band)
      : seat_(seat), band_(band), place_(band.first_quad + seat.index) {}

  /// Leaves each row's tally and deltas. `first_row` is the band's place in its batch.
  __device__ __forceinline__ void train(int first_row, int steps_taken) const {
    if (is_idle()) return;
    const Wiring* const end = plan().links + model().chain.depth;
#pragma unroll 1
    for (const Wiring* link = plan().links; link != end; ++link) {
      if (has_rows()) {
        forward<true>(*link);
        if (link->drops) drop(link - plan().links, first_row, books().first_step + steps_taken);
      }
      meet();
    }
    judge<true>(end[-1]);
    const Wiring* const last = plan().links + model().chain.first_trained;
#pragma unroll 1
    for (const Wiring* link = end - 1; link > last; --link) {
      meet();
      if (has_rows()) backward(*link, link[-1]);
    }
  }

  /// Leaves each row's tally.
  __device__ __forceinline__ void validate() const {
    if (is_idle()) return;
    const Wiring* const end = plan().links + model().chain.depth;
#pragma unroll 1
    for (const Wiring* link = plan().links; link != end; ++link) {
      if (has_rows()) forward<false>(*link);
      meet();
    }
    judge<false>(end[-1]);
  }

 private:
  __device__ __forceinline__ bool has_rows() const { return seat_.index < band_.quads(); }

  __device__ __forceinline__ bool is_idle() const {
    return by_warp_ && warp() * plan().computing.seats >= band_.quads();
  }

  /// Waits for the team.
  __device__ __forceinline__ void meet() const {
    if (by_warp_) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  /// Calls `use(first)` for each group of N that this thread has among `units`.
  template <int N, class Use>
  __device__ __forceinline__ void share(int units, Use use) const {
#pragma unroll 1
    for (int first = N * seat_.part; first < units; first += N * parts_) use(first);
  }

  template <bool training>
  __device__ __forceinline__ void forward(const Wiring& link) const {
    if (link.grain == 1) return forward<training, 1>(link);
    if (link.grain == 2) return forward<training, 2>(link);
    forward<training, 4>(link);
  }

  template <bool training, int N>
  __device__ __forceinline__ void forward(const Wiring link) const {
    const Across<Quad> outputs(link.outputs_at, place_);
    const Across<Quad> deltas(link.deltas_at, place_);
    share<N>(link.outputs, [&](int first) {
      const Patch<N> sums = weigh<N>(link, {link.inputs_at, place_}, first);
      with_formula<float>(link.activation, [&](auto formula) {
        unrolled_until<N>(link.outputs - first, [&](int i) {
          const Quad& z = sums.units[i];
          outputs[first + i] = make_quad([&](int row) { return formula.value(z[row]); });
          if constexpr (training)
            deltas[first + i] = make_quad([&](int row) { return formula.slope(z[row]); });
        });
      });
    });
  }

  /// Such a link's grain is 4, as the mask's is, so a thread drops what it has itself written.
  __device__ __forceinline__ void drop(int link, int first_row, Index step) const {
    const Wiring& wiring = plan().links[link];
    const DropoutRule& rule = model().chain.links[link].dropout;
    share<4>(wiring.outputs, [&](int first) {
      Pack<4> masks[4];
      unrolled<4>([&](int row) {
        masks[row] = dropout_factors(rule, step, first_row + 4 * seat_.index + row, first / 4);
      });
      unrolled_until<4>(wiring.outputs - first, [&](int i) {
        const Quad factors = make_quad([&](int row) { return masks[row][i]; });
        multiply(Across<Quad>(wiring.outputs_at, place_)[first + i], factors);
        multiply(Across<Quad>(wiring.deltas_at, place_)[first + i], factors);
      });
    });
  }

  /// Here each of the team's threads takes single rows.
  template <bool training>
  __device__ __forceinline__ void judge(const Wiring& last) const {
    const int seats = plan().computing.seats;
    const int threads = by_warp_ ? warp_lanes : blockDim.x;
    const int first = by_warp_ ? 4 * seats * warp() : 0;
    const int end = lesser(first + 4 * seats, 4 * band_.quads());
#pragma unroll 1
    for (int row = first + (by_warp_ ? lane() : threadIdx.x); row < end; row += threads) {
      shared_at<Quad>(plan().tallies_at)[row] =
          RowLoss<training>(last, 4 * band_.first_quad + row).tally(row < band_.rows);
    }
  }

  __device__ __forceinline__ void backward(const Wiring& link, const Wiring& earlier) const {
    if (earlier.grain == 1) return backward<1>(link, earlier.deltas_at);
    if (earlier.grain == 2) return backward<2>(link, earlier.deltas_at);
    backward<4>(link, earlier.deltas_at);
  }

  template <int N>
  __device__ __forceinline__ void backward(const Wiring link, int earlier_deltas_at) const {
    const Across<Quad> earlier(earlier_deltas_at, place_);
    share<N>(link.inputs, [&](int first) {
      const Patch<N> sums = weigh_back<N>(link, {link.deltas_at, place_}, first);
      unrolled_until<N>(link.inputs - first,
                        [&](int i) { multiply(earlier[first + i], sums.units[i]); });
    });
  }

  Seat seat_;
  Band band_;
  int place_;
  int parts_ = plan().computing.parts;
  bool by_warp_ = plan().computing.by_warp;
};

}  // namespace lamina::cuda::resident
