#pragma once

// The bookkeeping: totals, the clock, the course and the records. It is a long chain of arithmetic
// in double, so the block's last warp does it while the others work.

#include "resident/home.cuh"
#include "resident/sums.cuh"

namespace lamina::cuda::resident {

__device__ __forceinline__ bool in_bookkeeping_warp() {
  return threadIdx.x + warp_lanes >= blockDim.x;
}

__device__ __forceinline__ bool is_bookkeeper() { return threadIdx.x + 1 == blockDim.x; }

__device__ __forceinline__ Totals totals_of(const Books::Sums& sums) {
  return {sums.of[0], sums.of[1], sums.of[2], sums.of[3], sums.of[4]};
}

/// For the whole warp. Lane 1 gets the band's share of the divisor.
__device__ __forceinline__ float add_tallies(Band band, Books::Sums& totals) {
  Pack<4> sums = {};
#pragma unroll 1
  for (int row = lane(); row < band.rows; row += warp_lanes) {
    const Quad tally = shared_at<Quad>(plan().tallies_at)[row];
    unrolled<4>([&](int i) { sums[i] += tally[i]; });
  }
  const float sum = sum_over_lanes(fold_quarters(sums)[0], 4);

  const Chain& chain = model().chain;
  float bad_labels = 0;
  if (chain.loss.kind == LossKind::cross_entropy) {
    const float* labels = shared_at<float>(plan().targets_at) + 4 * band.first_quad;
#pragma unroll 1
    for (int row = lane(); row < band.rows; row += warp_lanes) {
      if (!is_label(labels[row], chain.outputs())) ++bad_labels;
    }
    bad_labels = sum_over_lanes(bad_labels);
  }
  if (lane() < 5) totals.of[lane()] += lane() < 4 ? sum : bad_labels;
  return sum;
}

/// For the whole warp.
__device__ __forceinline__ void add_training_tallies(Band band, bool is_first_band) {
  const float sum = add_tallies(band, books().train);
  if (lane() == 1) books().divisor = (is_first_band ? 0 : books().divisor) + sum;
}

/// What turns the gradients of a batch's summed loss into those of its mean.
__device__ __forceinline__ float inverse_of(float divisor) {
  return divisor == 0 ? 0 : 1 / divisor;
}

// The rest is for the bookkeeper alone.

__device__ __forceinline__ void open_books() {
  Books& own = books();
  own.clock = *model().clock;
  own.standing = *model().standing;
  own.standing.records = 0;
  const Totals& so_far = own.standing.totals;
  own.train = {{so_far.loss, so_far.divisor, so_far.score, so_far.answers, so_far.bad_labels}};
  own.validation = {};
  own.first_step = own.clock.step;
  own.is_shuffled = !own.standing.course.pass.shuffle.is_identity();
  own.halts = false;
}

__device__ __forceinline__ void inspect_gradients(float scale) {
  double squares = 0;
  for (int i = 0; i < plan().workers; ++i) squares += shared_at<double>(plan().squares_at)[i];
  books().clock.inspect(squares * scale * scale, model().clip_norm, 1);
}

__device__ __forceinline__ void record_epoch() {
  Books& own = books();
  Standing& standing = own.standing;
  const EpochRecord record = {totals_of(own.train), totals_of(own.validation),
                              rate_at(own.clock.plan, own.clock.step - 1)};
  own.train = {};
  own.validation = {};
  model().records[standing.records++] = record;
  if (standing.course.end_epoch(record.train, record.validation, own.clock.plan))
    own.clock.follow_plan();
  own.halts = standing.course.is_over || standing.records == model().most_records;
}

__device__ __forceinline__ void close_books(int next_batch) {
  Books& own = books();
  own.standing.batch = next_batch;
  own.standing.totals = totals_of(own.train);
  *model().standing = own.standing;
  *model().clock = own.clock;
}

}  // namespace lamina::cuda::resident
