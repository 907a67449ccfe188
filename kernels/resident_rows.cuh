#pragma once

// The way of a row from the data set through the links and back. It stays in its record all along.

#include "mask.cuh"
#include "resident_home.cuh"
#include "resident_loss.cuh"

namespace lamina::cuda::resident {

/// A thread's place in a Seating. A thread that has none gets a row that no band has.
struct Seat {
  int row;
  int part;
  int parts;

  __device__ __forceinline__ explicit Seat(Seating seating)
      : row(threadIdx.x), part(0), parts(seating.parts) {
    if (parts == 1) return;
    part = threadIdx.x / seating.rows;
    if (part < parts) row -= part * seating.rows;
  }

  /// Waits for the other threads of the row. Every thread of the block must call it.
  __device__ __forceinline__ void meet() const {
    if (parts > 1) __syncthreads();
  }

  /// Calls `use(quad)` for this thread's share of `quads`.
  template <class Use>
  __device__ __forceinline__ void share(int quads, Use use) const {
#pragma unroll 1
    for (int quad = part; quad < quads; quad += parts) use(quad);
  }
};

__device__ __forceinline__ void gather_columns(const Seat& seat, Cursor::Source source, Index row,
                                               int cols, Affine scaling, Quad* to) {
  const float* from = source.data + row * source.stride;
  seat.share((cols + 3) / 4, [&](int quad) {
    const int col = 4 * quad;
    const Pack<4> offset = load_or<4>(scaling.offset, col, 0);
    const Pack<4> factor = load_or<4>(scaling.factor, col, 1);
    Quad x;
    unrolled<4>(
        [&](int i) { x[i] = col + i < cols ? (from[col + i] - offset[i]) * factor[i] : 0; });
    to[quad] = x;
  });
}

/// The positions of a pass whose rows the records hold. A data set that fits is read only once,
/// and small batches are read several at a time, which shares out the wait for global memory.
class Window {
 public:
  /// Every thread of the block must call it, and none may still be using the records.
  __device__ __forceinline__ Band fetch(const Selection& data, bool shuffles, int position,
                                        int rows) {
    if (position < start_ || position + rows > end_) {
      start_ = position;
      end_ = lesser(position + plan().held_rows, static_cast<int>(data.count));
      gather(data, shuffles);
    }
    return {position - start_, rows};
  }

  __device__ __forceinline__ void forget() { end_ = 0; }

 private:
  __device__ __forceinline__ void gather(const Selection& data, bool shuffles) const {
    const Seat seat(plan().gathering);
    const Band held = {0, end_ - start_};
    if (seat.row < held.rows) {
      const Chain& chain = model().chain;
      const Index position = start_ + seat.row;
      const Index row =
          data.row(shuffles ? books().standing.course.pass.shuffle(position) : position);
      Quad* record = held.record(seat.row);
      gather_columns(seat, data.features, row, chain.inputs(), chain.feature_scaling, record);
      gather_columns(seat, data.targets, row, chain.target_columns(), chain.target_scaling,
                     record + plan().targets);
      if (data.weights.data != nullptr && seat.part == 0)
        held.weight(seat.row) = data.weights.data[row * data.weights.stride];
    }
    // Where a row has one thread, that thread has just gathered it.
    if (plan().computing.parts > 1) __syncthreads();
  }

  int start_ = 0;
  int end_ = 0;
};

/// A quad of x Wᵀ + bias.
__device__ __forceinline__ Quad weigh(const Quad* inputs, int quads, const Tile* tiles) {
  Quad sum = tiles->bias;
  const Quad* const end = inputs + quads;
#pragma unroll 1
  do {
    const Quad x = *inputs;
    unrolled<4>([&](int j) {
      const Quad weights = tiles->weights[j];
      unrolled<4>([&](int i) { sum[i] += x[j] * weights[i]; });
    });
    ++tiles;
  } while (++inputs != end);
  return sum;
}

/// A quad of delta W, from tiles that are `stride` apart.
__device__ __forceinline__ Quad weigh_back(const Quad* deltas, int quads, const Tile* tiles,
                                           int stride) {
  Quad sum = {};
  const Quad* const end = deltas + quads;
#pragma unroll 1
  do {
    const Quad delta = *deltas;
    unrolled<4>([&](int j) {
      const Quad weights = tiles->weights[j];
      unrolled<4>([&](int i) { sum[j] += delta[i] * weights[i]; });
    });
    tiles += stride;
  } while (++deltas != end);
  return sum;
}

template <class Factors>
__device__ __forceinline__ void multiply(Quad& destination, const Factors& factors) {
  Quad x = destination;
  unrolled<4>([&](int i) { x[i] *= factors[i]; });
  destination = x;
}

/// One thread's share of taking a band through the links. All threads must make the same calls.
class Traveller {
 public:
  __device__ __forceinline__ Traveller(const Seat& seat, Band band)
      : seat_(seat), band_(band), record_(band.record(seat.row)) {}

  /// Leaves each row's tally and deltas. `first_row` is the band's place in its batch.
  __device__ __forceinline__ void train(int first_row, int steps_taken) const {
    if (is_idle()) return;
    const Chain& chain = model().chain;
    const int depth = chain.depth;
#pragma unroll 1
    for (int link = 0; link < depth; ++link) {
      if (has_row()) {
        forward<true>(plan().links[link]);
        if (chain.links[link].drops) drop(link, first_row, books().first_step + steps_taken);
      }
      seat_.meet();
    }
    judge<true>(model().train);
    const int last = chain.first_trained;
#pragma unroll 1
    for (int link = depth - 1; link > last; --link) {
      seat_.meet();
      if (has_row()) backward(plan().links[link], plan().links[link - 1].deltas);
    }
  }

  /// Leaves each row's tally.
  __device__ __forceinline__ void validate() const {
    if (is_idle()) return;
#pragma unroll 1
    for (int link = 0; link < model().chain.depth; ++link) {
      if (has_row()) forward<false>(plan().links[link]);
      seat_.meet();
    }
    judge<false>(model().validation);
  }

 private:
  __device__ __forceinline__ bool has_row() const { return seat_.row < band_.rows; }
  __device__ __forceinline__ bool is_idle() const { return !has_row() && seat_.parts == 1; }

  template <bool training>
  __device__ __forceinline__ void forward(const Wiring link) const {
    const Tile* tiles = shared_at<Tile>(plan().at.weights) + link.first_tile;
    seat_.share(link.output_quads, [&](int quad) {
      const Quad z =
          weigh(record_ + link.inputs, link.input_quads, tiles + quad * link.input_quads);
      Quad values;
      Quad slopes;
      with_formula<float>(link.activation, [&](auto formula) {
        unrolled<4>([&](int i) {
          values[i] = formula.value(z[i]);
          if constexpr (training) slopes[i] = formula.slope(z[i]);
        });
      });
      record_[link.outputs + quad] = values;
      if constexpr (training) record_[link.deltas + quad] = slopes;
    });
  }

  __device__ __forceinline__ void drop(int link, int first_row, Index step) const {
    const Wiring& wiring = plan().links[link];
    const DropoutRule& rule = model().chain.links[link].dropout;
    seat_.share(wiring.output_quads, [&](int quad) {
      const Pack<4> factors = dropout_factors(rule, step, first_row + seat_.row, quad);
      multiply(record_[wiring.outputs + quad], factors);
      multiply(record_[wiring.deltas + quad], factors);
    });
  }

  template <bool training>
  __device__ __forceinline__ void judge(const Selection& data) const {
    if (!has_row() || seat_.part != 0) return;
    RowLoss<training>(record_, data.weights.data ? band_.weight(seat_.row) : 1).compute();
  }

  __device__ __forceinline__ void backward(const Wiring link, int earlier_deltas) const {
    const Tile* tiles = shared_at<Tile>(plan().at.weights) + link.first_tile;
    seat_.share(link.input_quads, [&](int quad) {
      multiply(record_[earlier_deltas + quad], weigh_back(record_ + link.deltas, link.output_quads,
                                                          tiles + quad, link.input_quads));
    });
  }

  Seat seat_;
  Band band_;
  Quad* record_;
};

}  // namespace lamina::cuda::resident
