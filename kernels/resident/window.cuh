#pragma once

// Rows on their way from a data set into the planes.

#include "resident/home.cuh"

namespace lamina::cuda::resident {

/// The bands of a pass that the planes hold. A batch of all the rows is read only once, and small
/// batches are read several at a time, which shares out the wait for global memory.
class Window {
 public:
  /// The band that starts at a position of the pass. Every thread of the block must call it, and
  /// none may still be using the planes.
  __device__ __forceinline__ Band fetch(const Selection& data, bool shuffles, int position,
                                        int rows) {
    band_ = position == start_ ? 0 : band_ + 1;
    if (band_ == plan().held_bands || position != start_ + band_ * plan().band_rows) {
      start_ = position;
      band_ = 0;
      gather(data, shuffles);
      __syncthreads();
    }
    return {band_ * plan().band_quads, rows};
  }

  __device__ __forceinline__ void forget() { start_ = nowhere; }

 private:
  static constexpr int nowhere = -(1 << 30);

  __device__ __forceinline__ void gather(const Selection& data, bool shuffles) const {
    const Seating seating = plan().gathering;
    const Seat seat(seating);
    const unsigned band_places = 4 * plan().band_quads;
    const Chain& chain = model().chain;
#pragma unroll 1
    for (unsigned place = seat.index; place < plan().held_bands * band_places;
         place += seating.seats) {
      const int in_band = place % band_places;
      const int position = start_ + place / band_places * plan().band_rows + in_band;
      // A place with no row of its own repeats one, so that its values are finite.
      const bool is_real = in_band < plan().band_rows && position < data.count;
      const Index taken = is_real ? position : start_;
      const Index row = data.row(shuffles ? books().standing.course.pass.shuffle(taken) : taken);
      const auto copy = [&](Cursor::Source source, int cols, Affine scaling, int planes_at) {
        copy_columns(source.data + row * source.stride, Across<float>(planes_at, place), cols,
                     scaling, seat.part, seating.parts);
      };
      copy(data.features, chain.inputs(), chain.feature_scaling, plan().links[0].inputs_at);
      copy(data.targets, chain.target_columns(), chain.target_scaling, plan().targets_at);
      if (seat.part != 0) continue;
      shared_at<float>(plan().row_weights_at)[place] =
          data.weights.data ? data.weights.data[row * data.weights.stride] : 1;
    }
  }

  /// Four at a time, so that their loads overlap.
  __device__ __forceinline__ static void copy_columns(const float* from, Across<float> to, int cols,
                                                      Affine scaling, int part, int parts) {
#pragma unroll 1
    for (int col = 4 * part; col < cols; col += 4 * parts) {
      const Pack<4> offset = load_or<4>(scaling.offset, col, 0);
      const Pack<4> factor = load_or<4>(scaling.factor, col, 1);
      const Pack<4> x = make_pack<4>([&](int i) { return col + i < cols ? from[col + i] : 0; });
      unrolled<4>([&](int i) {
        if (col + i < cols) to[col + i] = (x[i] - offset[i]) * factor[i];
      });
    }
  }

  int start_ = nowhere;
  int band_ = 0;
};

}  // namespace lamina::cuda::resident
