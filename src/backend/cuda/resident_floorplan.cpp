#include "backend/cuda/resident_floorplan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backend/cuda/resident_effort.h"

namespace lamina::cuda::resident {
namespace {

constexpr int most_workers = most_warps - 1;
constexpr int reserved_bytes = 1024;  // What CUDA takes of shared memory for each block.
// Shared memory serves half a warp at once where all those lanes read the same weights.
constexpr int seat_multiple = warp_lanes / 2;

int divide_up(Index value, Index divisor) { return static_cast<int>(ceil_div(value, divisor)); }

int quads_in(int cols) { return divide_up(cols, 4); }

int seats_for(int rows) { return divide_up(rows, seat_multiple) * seat_multiple; }

/// Draws up a floorplan. It counts in 64 bits, since a model may be far too large for one.
class Architect {
 public:
  explicit Architect(const Resident& model) : model_(model), chain_(model.chain) {
    wire_records();
    wire_tiles();
    place_arrays();
  }

  [[nodiscard]] Needs needs() const {
    const Index rows = std::min<Index>(model_.course.pass.batch_rows, seat_multiple);
    return {state_bytes_, fixed_bytes_ + rows * row_bytes()};
  }

  /// Tries each number of warps and slices. More warps leave room for fewer other models, so each
  /// doubling must save a sixth of the time.
  [[nodiscard]] Floorplan best_plan(const Card& card) {
    const Index batch_rows = model_.course.pass.batch_rows;
    const int most_rows = std::min(rows_within(card.block_shared_bytes), most_workers * warp_lanes);
    plan_.band_rows = divide_up(batch_rows, ceil_div(batch_rows, most_rows));
    const int row_warps = divide_up(plan_.band_rows, warp_lanes);

    Floorplan best;
    double lowest_cost = std::numeric_limits<double>::infinity();
    for (int warps = row_warps == 1 ? 1 : row_warps + 1; warps <= most_warps; ++warps) {
      seat_rows(warps, card);
      // Eight rows are what shared memory serves at once.
      for (int slices_log2 = 3; 1 << slices_log2 <= warp_lanes; ++slices_log2) {
        share_tiles(slices_log2);
        const double cost = efforts_of(model_, plan_).mean_step.seconds() * std::pow(warps, 0.25);
        if (cost >= lowest_cost) continue;
        lowest_cost = cost;
        best = plan_;
      }
    }
    return best;
  }

 private:
  [[nodiscard]] Index row_bytes() const { return record_quads_ * Index{sizeof(Quad)} + 4; }

  [[nodiscard]] int rows_within(int bytes) const {
    return static_cast<int>((bytes - fixed_bytes_) / row_bytes());
  }

  void wire_records() {
    const auto take = [&](int quads) {
      return static_cast<int>(std::exchange(record_quads_, record_quads_ + quads));
    };
    int inputs = take(quads_in(chain_.inputs()));
    plan_.targets = take(quads_in(chain_.target_columns()));
    for (int i = 0; i < chain_.depth; ++i) {
      const Link& link = chain_.links[i];
      const int quads = quads_in(link.outputs);
      plan_.links[i] = {.input_quads = quads_in(link.inputs),
                        .output_quads = quads,
                        .inputs = inputs,
                        .outputs = take(quads),
                        .deltas = take(quads),
                        .activation = link.activation};
      inputs = plan_.links[i].outputs;
      widest_quads_ = std::max(widest_quads_, quads);
    }
    record_quads_ += 1 - record_quads_ % 2;
    plan_.record_quads = static_cast<int>(record_quads_);
    plan_.terms_in_row = static_cast<float>(chain_.target_columns());
    plan_.waits_to_update =
        model_.clip_norm > 0 || model_.train.weights.data != nullptr ||
        (chain_.loss.kind == LossKind::cross_entropy && chain_.loss_columns != nullptr);
  }

  void wire_tiles() {
    for (const bool trains : {true, false}) {
      for (int i = 0; i < chain_.depth; ++i) {
        if (chain_.links[i].trains != trains) continue;
        Wiring& link = plan_.links[i];
        link.first_tile = static_cast<int>(tiles_);
        tiles_ += Index{link.input_quads} * link.output_quads;
      }
      if (trains) trained_tiles_ = tiles_;
    }
    plan_.trained_tiles = static_cast<int>(trained_tiles_);
  }

  /// All but the rows' weights, which follow however many records there are.
  void place_arrays() {
    const auto take = [&](Index count, std::size_t size) {
      const Index bytes = round_up(count * static_cast<Index>(size), sizeof(Quad));
      return static_cast<int>(std::exchange(fixed_bytes_, fixed_bytes_ + bytes));
    };
    auto& at = plan_.at;
    at.weights = take(tiles_, sizeof(Tile));
    at.gradients = take(trained_tiles_, sizeof(Tile));
    at.first = take(model_.rule.keeps_first ? trained_tiles_ : 0, sizeof(Tile));
    at.second = take(model_.rule.keeps_second ? trained_tiles_ : 0, sizeof(Tile));
    state_bytes_ = fixed_bytes_ - at.weights;
    at.is_live = take(trained_tiles_, Tile::floats);
    at.operands = take(trained_tiles_, sizeof(Operands));
    at.columns = take(chain_.outputs(), sizeof(float));
    at.squares = take(most_workers, sizeof(double));
    at.records = take(0, 0);
  }

  void seat_rows(int warps, const Card& card) {
    plan_.warps = warps;
    plan_.workers = std::max(warps - 1, 1);
    const int threads = plan_.workers * warp_lanes;
    const int band = plan_.band_rows;
    plan_.computing = {seats_for(band), std::min(threads / seats_for(band), widest_quads_)};

    // Spare records come only from the block's share of shared memory, so they cost no occupancy.
    const int share = card.multiprocessor_shared_bytes / (most_warps / warps) - reserved_bytes;
    const int room = std::min(rows_within(std::min(share, card.block_shared_bytes)), threads);
    const Index rows = std::max(model_.train.count, model_.validation.count);
    const int held = std::clamp(room / band, 1, divide_up(rows, band)) * band;
    plan_.held_rows = held;
    plan_.gathering = {seats_for(held), plan_.computing.parts == 1 ? 1 : threads / seats_for(held)};
    plan_.at.row_weights = plan_.at.records + held * plan_.record_quads * int{sizeof(Quad)};
    plan_.shared_bytes = static_cast<int>(fixed_bytes_ + held * row_bytes());
  }

  void share_tiles(int slices_log2) {
    const int together = warp_lanes >> slices_log2;
    plan_.slices_log2 = slices_log2;
    plan_.warp_tiles = together * std::max(divide_up(trained_tiles_, together * plan_.workers), 1);
  }

  const Resident& model_;
  const Chain& chain_;
  Floorplan plan_;
  int widest_quads_ = 1;
  Index record_quads_ = 0;
  Index tiles_ = 0;
  Index trained_tiles_ = 0;
  Index state_bytes_ = 0;
  Index fixed_bytes_ = sizeof(Header);
};

}  // namespace

Needs needs_of(const Resident& model) { return Architect(model).needs(); }

Floorplan make_floorplan(const Resident& model, const Card& card) {
  return Architect(model).best_plan(card);
}

int blocks_at_once(int warps, int shared_bytes, const Card& card) {
  return std::clamp(card.multiprocessor_shared_bytes / (shared_bytes + reserved_bytes), 1,
                    most_warps / warps);
}

}  // namespace lamina::cuda::resident
