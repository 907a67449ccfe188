// A block takes a model through many steps and epochs, with everything in shared memory.
//
// A step has two phases, each ended by a barrier:
//
//            the workers                              the bookkeeper
//   rows     take rows forward and back               ends the step before, and its epoch
//   tiles    sum the gradients and update             sums the rows' losses
//
// The first phase changes nothing that lasts, so it need not wait to hear whether the fit goes on.
// A batch too large for the planes repeats both phases for each band, and updates in the last.
// More barriers come from warps that share rows (two for each link, less one), from reading new
// rows (one), and from row or class weights (one) or clipping (two).

#include "resident/books.cuh"
#include "resident/moving.cuh"
#include "resident/resident.h"
#include "resident/rows.cuh"
#include "resident/tiles.cuh"
#include "resident/window.cuh"

namespace lamina::cuda::resident {
namespace {

/// One thread's part in a stretch. Every thread of the block makes every call.
class Stretch {
 public:
  __device__ __forceinline__ void run() {
    const Pass& pass = model().course.pass;
    for (int taken = 0; taken < tenant().steps; ++taken) {
      const bool is_last = batch_ + 1 == static_cast<int>(pass.batches);
      const int rows = static_cast<int>(is_last ? pass.last_rows : pass.batch_rows);
      if (!find_gradients(batch_ * static_cast<int>(pass.batch_rows), rows, taken)) break;
      update(rows);
      __syncthreads();
      if (is_bookkeeper()) books().clock.advance(model().rule);
      ++batch_;
      if (is_last) end_epoch();
    }
    move_out();
  }

 private:
  /// Returns false, having changed nothing, if the stretch had ended before this step.
  __device__ __forceinline__ bool find_gradients(int position, int rows, int steps_taken) {
    for (int done = 0;;) {
      const Band band = window_.fetch(model().train, books().is_shuffled, position + done,
                                      lesser(rows - done, plan().band_rows));
      rows_.train(band, done, steps_taken);
      __syncthreads();
      if (books().halts) return false;
      if (in_bookkeeping_warp()) add_training_tallies(band, done == 0);
      if (!tiles_.empty()) tiles_.add_gradients(band, done == 0);
      done += band.rows;
      if (done == rows) return true;
      __syncthreads();
    }
  }

  __device__ __forceinline__ void update(int rows) const {
    if (!plan().waits_to_update) {
      if (!tiles_.empty()) tiles_.update(1 / (static_cast<float>(rows) * plan().terms_in_row));
      return;
    }
    const bool clips = model().clip_norm > 0;
    if (clips && warp() < plan().workers) {
      const double squares = tiles_.squared_gradients();
      if (lane() == 0) shared_at<double>(plan().squares_at)[warp()] = squares;
    }
    __syncthreads();
    const float scale = inverse_of(books().divisor);
    if (clips) {
      if (is_bookkeeper()) inspect_gradients(scale);
      __syncthreads();
    }
    tiles_.update(scale);
  }

  __device__ __forceinline__ void end_epoch() {
    batch_ = 0;
    if (model().course.validates) validate();
    if (is_bookkeeper()) record_epoch();
    if (!books().is_shuffled && model().best == nullptr) return;

    __syncthreads();
    if (books().is_shuffled) window_.forget();
    if (books().standing.course.is_at_best())
      for_each_slot([](Slot slot) { save(slot, plan().weights_at, model().best); });
  }

  __device__ __forceinline__ void validate() {
    const int rows = static_cast<int>(model().validation.count);
    window_.forget();
    for (int done = 0; done < rows; done += plan().band_rows) {
      const Band band =
          window_.fetch(model().validation, false, done, lesser(rows - done, plan().band_rows));
      rows_.validate(band);
      __syncthreads();
      if (in_bookkeeping_warp()) add_tallies(band, books().validation);
      __syncthreads();
    }
    window_.forget();
  }

  __device__ __forceinline__ void move_out() const {
    if (is_bookkeeper()) close_books(batch_);
    for_each_slot([scale = inverse_of(books().divisor)](Slot slot) {
      save(slot, plan().weights_at, model().chain.parameters);
      save(slot, plan().gradients_at, model().gradients, scale);
      if (model().rule.keeps_first) save(slot, plan().first_at, model().first);
      if (model().rule.keeps_second) save(slot, plan().second_at, model().second);
    });
  }

  OwnRows rows_;
  OwnTiles tiles_;
  Window window_;
  int batch_ = static_cast<int>(books().standing.batch);
};

__global__ void __launch_bounds__(most_warps* warp_lanes, 1)
    train_residents(const Tenant* tenants, bool rest) {
  take_turn();
  const Tenant& own = tenants[blockIdx.x];
  Standing& standing = *own.model.standing;
  if (rest || standing.course.is_over) {
    if (is_bookkeeper()) standing.records = 0;
    return;
  }
  copy_tenant(own);
  __syncthreads();
  if (is_bookkeeper()) open_books();
  load_parameters();
  list_operands();
  load_loss_columns();
  __syncthreads();
  Stretch().run();
}

}  // namespace

void enqueue(const Launch& blocks, const Tenant* tenants, bool rest, const Queue& queue) {
  const Tiling tiling = {dim3(blocks.count), dim3(blocks.warps * warp_lanes), blocks.shared_bytes};
  launch("train resident models", train_residents, tiling, queue, tenants + blocks.first, rest);
}

}  // namespace lamina::cuda::resident
