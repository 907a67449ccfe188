#include "backend/cuda/resident/timetable.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "backend/cuda/resident/effort.h"
#include "backend/cuda/resident/floorplan.h"

namespace lamina::cuda::resident {
namespace {

struct Applicant {
  const Resident* model;
  Floorplan plan;
  Efforts efforts;

  /// The kernel stops by itself once the records are full, but only after starting another step.
  [[nodiscard]] int steps_in(double seconds, int crowd) const {
    const auto recordable = static_cast<double>(model->most_records * model->course.pass.batches);
    const double steps = std::min(seconds / efforts.mean_step.seconds(crowd), recordable);
    return static_cast<int>(std::clamp<double>(steps, 1, most_counted));
  }
};

/// Models that the card runs at once. All get the same share of a stretch.
struct Wave {
  Launch launch;
  int crowd = 1;             ///< The most blocks that share a multiprocessor.
  double least_seconds = 0;  ///< For one step of each model.
};

int blocks_at_once(const Launch& launch, const Card& card) {
  return resident::blocks_at_once(launch.warps, launch.shared_bytes, card);
}

bool is_one_wave(const Launch& launch, const Card& card) {
  return launch.count <= blocks_at_once(launch, card) * card.multiprocessors;
}

Launch joined(const Launch& launch, const Launch& next) {
  return {launch.first, launch.count + next.count, std::max(launch.warps, next.warps),
          std::max(launch.shared_bytes, next.shared_bytes)};
}

class Scheduler {
 public:
  /// The largest models come first, and smaller ones take the places that those leave empty.
  Scheduler(std::span<const Resident> models, const Card& card) : card_(card) {
    applicants_.reserve(models.size());
    for (const Resident& model : models) {
      const Floorplan plan = make_floorplan(model, card);
      order_.push_back(&applicants_.emplace_back(Applicant{&model, plan, efforts_of(model, plan)}));
    }
    std::ranges::sort(order_, {}, [&](const Applicant* one) {
      return std::tuple(resident::blocks_at_once(one->plan.warps, one->plan.shared_bytes, card),
                        -one->efforts.mean_step.latency, one);
    });
  }

  [[nodiscard]] Timetable timetable() const {
    Timetable table;
    table.tenants.reserve(order_.size());
    std::vector<Wave> shift;
    double seconds = 0;
    for (int first = 0; first < std::ssize(order_); first += shift.back().launch.count) {
      const Wave wave = wave_from(first);
      if (!shift.empty() && seconds + wave.least_seconds > stretch_seconds)
        add_shift(std::exchange(shift, {}), std::exchange(seconds, 0), table);
      shift.push_back(wave);
      seconds += wave.least_seconds;
    }
    if (!shift.empty()) add_shift(shift, seconds, table);
    return table;
  }

 private:
  [[nodiscard]] std::span<const Applicant* const> members(const Launch& launch) const {
    return std::span(order_).subspan(launch.first, launch.count);
  }

  [[nodiscard]] Wave wave_from(int first) const {
    Launch launch = {first};
    const auto try_to_become = [&](const Launch& larger) {
      if (!is_one_wave(larger, card_)) return false;
      launch = larger;
      return true;
    };
    for (const Applicant* next : std::span(order_).subspan(first)) {
      if (!try_to_become(joined(launch, {0, 1, next->plan.warps, next->plan.shared_bytes}))) break;
    }
    // Where there is room, even the tiniest models get a warp to keep their books.
    try_to_become(joined(launch, {.warps = 2}));

    Wave wave = {launch, static_cast<int>(ceil_div(launch.count, card_.multiprocessors))};
    for (const Applicant* one : members(launch))
      wave.least_seconds = std::max(wave.least_seconds, one->efforts.last_step.seconds(wave.crowd));
    return wave;
  }

  void add_shift(const std::vector<Wave>& waves, double least_seconds, Timetable& table) const {
    Timetable::Shift shift = {.first = waves.front().launch.first};
    for (const Wave& wave : waves) {
      const double seconds = stretch_seconds * wave.least_seconds / least_seconds;
      for (const Applicant* one : members(wave.launch))
        table.tenants.push_back({*one->model, one->plan, one->steps_in(seconds, wave.crowd)});
      add_launch(wave.launch, shift.launches);
    }
    shift.end = static_cast<int>(table.tenants.size());
    table.shifts.push_back(std::move(shift));
  }

  /// Waves share a launch where that costs no occupancy, so that a block starts once any has ended.
  void add_launch(const Launch& launch, std::vector<Launch>& launches) const {
    if (!launches.empty()) {
      const Launch both = joined(launches.back(), launch);
      const int blocks = blocks_at_once(both, card_);
      if (blocks == blocks_at_once(launches.back(), card_) &&
          blocks == blocks_at_once(launch, card_)) {
        launches.back() = both;
        return;
      }
    }
    launches.push_back(launch);
  }

  Card card_;
  std::vector<Applicant> applicants_;
  std::vector<const Applicant*> order_;
};

}  // namespace

Timetable make_timetable(std::span<const Resident> models, const Card& card) {
  return Scheduler(models, card).timetable();
}

}  // namespace lamina::cuda::resident
