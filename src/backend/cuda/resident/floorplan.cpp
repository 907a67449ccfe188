#include "backend/cuda/resident/floorplan.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <span>
#include <utility>

#include "backend/cuda/resident/effort.h"

namespace lamina::cuda::resident {
namespace {

constexpr int most_workers = most_warps - 1;
constexpr int reserved_bytes = 1024;  // What CUDA takes of shared memory for each block.
// Shared memory serves eight quads at once, and with no conflict if they are neighbours.
constexpr int seat_multiple = 8;
constexpr Index quad_bytes = sizeof(Quad);
// The tallies take as much as four planes. They come last, so a tile's padding may read them.
constexpr int tally_planes = 4;

int divide_up(Index value, Index divisor) { return static_cast<int>(ceil_div(value, divisor)); }

int seats_for(int count) { return divide_up(count, seat_multiple) * seat_multiple; }

/// Draws up a floorplan. It counts bytes in 64 bits, since a model may be far too large for one.
class Architect {
 public:
  explicit Architect(const Resident& model) : model_(model), chain_(model.chain) {
    wire_links();
    place_tiles();
  }

  [[nodiscard]] Needs needs() const {
    const Index quads = std::min<Index>(ceil_div(model_.course.pass.batch_rows, 4), seat_multiple);
    return {state_bytes_, fixed_bytes_ + (quads | 1) * quad_bytes * planes_};
  }

  /// Chooses how to share the rows, and then the tiles.
  [[nodiscard]] Floorplan best_plan(const Card& card) {
    card_ = card;
    const Index batch_rows = model_.course.pass.batch_rows;
    const int most_quads =
        std::min(quads_within(card.block_shared_bytes), most_workers * warp_lanes);
    bands_ = ceil_div(batch_rows, 4 * Index{most_quads});
    plan_.band_rows = divide_up(batch_rows, bands_);
    plan_.band_quads = divide_up(plan_.band_rows, 4);

    for (int parts = 1; parts * seat_multiple <= warp_lanes; parts *= 2) {
      const int seats = warp_lanes / parts;
      try_rows({seats, parts, true}, divide_up(plan_.band_quads, seats));
    }
    const int seats = seats_for(plan_.band_quads);
    const int most_parts = std::min(most_workers * warp_lanes / seats, widest_);
    for (int parts = most_parts; parts > 1; parts = parts * 2 / 3) {
      try_rows({seats, parts}, divide_up(Index{seats} * parts, warp_lanes));
    }

    plan_ = best_;
    const int row_workers = plan_.workers;
    for (int slices_log2 = 2; 1 << slices_log2 <= warp_lanes; ++slices_log2) {
      const int wanted =
          std::min(divide_up(trained_tiles_, warp_lanes >> slices_log2), most_workers);
      try_team(row_workers, row_workers + 1, slices_log2);
      if (wanted > row_workers) try_team(wanted, wanted + 1, slices_log2);
      if (row_workers == 1) try_team(1, 1, slices_log2);
    }
    return best_;
  }

 private:
  void wire_links() {
    planes_ += chain_.inputs() + chain_.target_columns();
    for (const bool trains : {true, false}) {
      for (int i = 0; i < chain_.depth; ++i) {
        const Link& link = chain_.links[i];
        if (link.trains != trains) continue;
        plan_.links[i] = {.inputs = link.inputs,
                          .outputs = link.outputs,
                          .tiles_at = static_cast<int>(sizeof(Header) + tiles_ * sizeof(Tile)),
                          .tiles_across = divide_up(link.inputs, 4),
                          .activation = link.activation,
                          .drops = link.drops};
        tiles_ += ceil_div(link.inputs, 4) * ceil_div(link.outputs, 4);
        planes_ += Index{2} * link.outputs;
        widest_ = std::max(widest_, link.outputs);
      }
      if (trains) trained_tiles_ = tiles_;
    }
    plan_.trained_tiles = static_cast<int>(trained_tiles_);
    plan_.terms_in_row = static_cast<float>(chain_.target_columns());
    plan_.waits_to_update =
        model_.clip_norm > 0 || model_.train.weights.data != nullptr ||
        (chain_.loss.kind == LossKind::cross_entropy && chain_.loss_columns != nullptr);
  }

  /// Places the tiles, and everything else whose size does not depend on the rows.
  void place_tiles() {
    const auto take = [&](Index count, Index size) {
      const Index bytes = round_up(count * size, quad_bytes);
      return static_cast<int>(std::exchange(fixed_bytes_, fixed_bytes_ + bytes));
    };
    plan_.weights_at = take(tiles_, sizeof(Tile));
    plan_.gradients_at = take(trained_tiles_, sizeof(Tile));
    plan_.first_at = take(model_.rule.keeps_first ? trained_tiles_ : 0, sizeof(Tile));
    plan_.second_at = take(model_.rule.keeps_second ? trained_tiles_ : 0, sizeof(Tile));
    state_bytes_ = fixed_bytes_ - plan_.weights_at;
    plan_.is_live_at = take(trained_tiles_, Tile::floats);
    plan_.operands_at = take(trained_tiles_, sizeof(Operands));
    plan_.squares_at = take(most_workers, sizeof(double));
    plan_.columns_at = take(chain_.outputs(), sizeof(float));
  }

  /// The longest planes that fit, which is an odd length.
  [[nodiscard]] int quads_within(int bytes) const {
    return static_cast<int>((bytes - fixed_bytes_) / (quad_bytes * planes_) - 1) | 1;
  }

  void place_planes() {
    // Spare bands come only from the block's share of shared memory, so they cost no occupancy.
    const int share =
        card_.multiprocessor_shared_bytes / (most_warps / plan_.warps) - reserved_bytes;
    const int threads = plan_.workers * warp_lanes;
    const int room = std::min(quads_within(std::min(share, card_.block_shared_bytes)), threads / 4);
    const int wanted =
        divide_up(std::max(model_.train.count, model_.validation.count), plan_.band_rows);
    plan_.held_bands = bands_ > 1 ? 1 : std::clamp(room / plan_.band_quads, 1, wanted);
    const int quads = plan_.held_bands * plan_.band_quads;
    plan_.plane_bytes = (quads | 1) * int{quad_bytes};
    const int seats = std::min(divide_up(quads, warp_lanes / 4) * warp_lanes, threads);
    plan_.gathering = {seats, std::min(threads / seats, divide_up(chain_.inputs(), 4))};

    int& end = plan_.shared_bytes = static_cast<int>(fixed_bytes_);
    const auto take = [&](int planes) {
      return std::exchange(end, end + planes * plan_.plane_bytes);
    };
    plan_.targets_at = take(chain_.target_columns());
    plan_.row_weights_at = take(1);
    int inputs_at = take(chain_.inputs());
    for (Wiring& link : links()) {
      link.inputs_at = inputs_at;
      link.outputs_at = inputs_at = take(link.outputs);
      link.deltas_at = take(link.outputs);
    }
    plan_.tallies_at = take(tally_planes);
  }

  void try_rows(const Seating& seating, int workers) {
    if (workers > most_workers) return;
    plan_.computing = seating;
    for (Wiring& link : links()) {
      const auto each = static_cast<unsigned>(divide_up(link.outputs, seating.parts));
      link.grain = link.drops ? 4 : static_cast<int>(std::min(std::bit_ceil(each), 4U));
    }
    // As many slices as leave no worker more than one round.
    const auto lanes =
        static_cast<unsigned>(Index{workers} * warp_lanes / std::max<Index>(trained_tiles_, 1));
    const auto slices =
        std::clamp<unsigned>(std::min<unsigned>(lanes, plan_.band_quads), 4, warp_lanes);
    try_team(workers, workers + 1, std::bit_width(slices) - 1);
  }

  void try_team(int workers, int warps, int slices_log2) {
    const int together = warp_lanes >> slices_log2;
    plan_.workers = workers;
    plan_.warps = warps;
    plan_.slices_log2 = slices_log2;
    const int rounds = divide_up(trained_tiles_, Index{together} * workers);
    plan_.warp_tiles = std::max(std::min(together * rounds, plan_.trained_tiles), 1);
    place_planes();
    const double cost = cost_of(plan_);
    if (cost >= lowest_cost_) return;
    lowest_cost_ = cost;
    best_ = plan_;
  }

  /// One plan must serve a model both alone and among thousands, or its bits would differ. This is
  /// a product of the two times, in which the first counts three times.
  [[nodiscard]] double cost_of(const Floorplan& plan) const {
    const Effort step = efforts_of(model_, plan).mean_step;
    const int blocks = blocks_at_once(plan.warps, plan.shared_bytes, card_);
    const double alone = step.seconds();
    return alone * alone * alone * step.seconds(blocks) / blocks;
  }

  std::span<Wiring> links() { return std::span(plan_.links).first(chain_.depth); }

  const Resident& model_;
  const Chain& chain_;
  int widest_ = 1;
  Index tiles_ = 0;
  Index trained_tiles_ = 0;
  Index planes_ = 1 + tally_planes;  // The one is for the rows' weights.
  Index state_bytes_ = 0;
  Index fixed_bytes_ = sizeof(Header);

  Card card_;
  Index bands_ = 1;  // In a batch.
  Floorplan plan_;
  Floorplan best_;
  double lowest_cost_ = std::numeric_limits<double>::infinity();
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
