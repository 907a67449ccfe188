#include "backend/cuda/resident_routine.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "backend/cuda/resident_effort.h"
#include "backend/cuda/resident_floorplan.h"

namespace lamina::cuda {
namespace resident {
namespace {

/// The kernel counts rows and steps in ints.
constexpr int most_items = 1 << 30;

std::string kibibytes(Index bytes) { return std::to_string(ceil_div(bytes, 1024)); }

std::string obstacle_for(const Resident& model, const Card& card) {
  if (std::max(model.train.count, model.validation.count) > most_items)
    return "it has over 2^30 rows";
  const Needs needs = needs_of(model);
  if (needs.bytes <= card.block_shared_bytes) return {};
  const bool by_state = needs.state_bytes > card.block_shared_bytes;
  return (by_state ? "its weights and optimizer state need " + kibibytes(needs.state_bytes)
                   : "its weights, optimizer state and activations need " + kibibytes(needs.bytes)) +
         " KiB of shared memory, and the GPU has " + std::to_string(card.block_shared_bytes / 1024);
}

/// A model with its floorplan, and what it takes of a multiprocessor.
struct Applicant {
  Applicant(const Resident& resident, const Card& card)
      : model(&resident),
        plan(make_floorplan(resident, card)),
        efforts(efforts_of(resident, plan)),
        blocks(blocks_at_once(plan.warps, plan.shared_bytes, card)) {}

  const Resident* model;
  Floorplan plan;
  Efforts efforts;
  int blocks;
};

/// Consecutive models that the card runs at once, in blocks of one size.
struct Wave {
  int first = 0;
  int count = 0;
  int warps = 1;
  int shared_bytes = 0;
  int crowd = 1;             ///< The most blocks that share a multiprocessor.
  double least_seconds = 0;  ///< For one step of each model.

  [[nodiscard]] int blocks(const Card& card) const {
    return blocks_at_once(warps, shared_bytes, card);
  }
  [[nodiscard]] Wave with(const Floorplan& plan) const {
    return {first, count + 1, std::max(warps, plan.warps),
            std::max(shared_bytes, plan.shared_bytes)};
  }
};

/// The largest models come first, and smaller ones take the places that those leave empty.
std::vector<Wave> form_waves(std::vector<Applicant>& applicants, const Card& card) {
  std::ranges::stable_sort(applicants, {}, [](const Applicant& one) {
    return std::tuple(one.blocks, -one.efforts.mean_step.latency);
  });
  std::vector<Wave> waves;
  Wave wave;
  for (const Applicant& applicant : applicants) {
    if (wave.count >= wave.with(applicant.plan).blocks(card) * card.multiprocessors) {
      waves.push_back(wave);
      wave = {.first = wave.first + wave.count};
    }
    wave = wave.with(applicant.plan);
  }
  if (wave.count > 0) waves.push_back(wave);

  for (Wave& each : waves) {
    each.crowd = static_cast<int>(ceil_div(each.count, card.multiprocessors));
    for (const Applicant& one : std::span(applicants).subspan(each.first, each.count))
      each.least_seconds = std::max(each.least_seconds, one.efforts.last_step.seconds(each.crowd));
  }
  return waves;
}

/// Runs the waves one after another, each for its share of a stretch.
///
/// If even one step of each would take too long, they are split into shifts. Only the first shift
/// with a model that is not done works, and the others rest.
class ResidentRoutine final : public Routine {
 public:
  ResidentRoutine(const Context& context, std::span<const Resident> models) : context_(context) {
    std::vector<Applicant> applicants;
    applicants.reserve(models.size());
    for (const Resident& model : models) applicants.emplace_back(model, context.card);
    const std::vector<Wave> waves = form_waves(applicants, context.card);
    if (waves.empty()) return;

    std::vector<Tenant> tenants;
    tenants.reserve(models.size());
    for (const Applicant& one : applicants) {
      tenants.push_back({*one.model, one.plan});
      standings_.push_back(one.model->standing);
    }
    const auto bytes = static_cast<Index>(std::span(tenants).size_bytes());
    tenants_ = allocate_device(bytes);

    for (std::span rest(waves); !rest.empty();) {
      const std::span shift = first_shift(rest);
      add_shift(shift, applicants, tenants);
      rest = rest.subspan(shift.size());
    }
    copy(tenants_.get(), tenants.data(), bytes, cudaMemcpyHostToDevice);
  }

  ~ResidentRoutine() override { drain(context_.device, context_.stream); }

  void run(Index times) override {
    const OnDevice on(context_.device);
    for (; times > 0; --times) {
      while (first_busy_ < last_shift_ && is_over(first_busy_)) ++first_busy_;
      for (const Shift& shift : shifts_) {
        for (Launch launch : shift.launches) {
          launch.rests = first_busy_ < shift.first || first_busy_ >= shift.end;
          enqueue(launch, context_.queue(context_.stream));
        }
      }
    }
  }

 private:
  struct Shift {
    int first = 0;
    int end = 0;
    std::vector<Launch> launches = {};
  };

  static std::span<const Wave> first_shift(std::span<const Wave> waves) {
    double seconds = waves.front().least_seconds;
    std::size_t count = 1;
    while (count < waves.size() && (seconds += waves[count].least_seconds) <= stretch_seconds)
      ++count;
    return waves.first(count);
  }

  void add_shift(std::span<const Wave> waves, std::span<const Applicant> applicants,
                 std::span<Tenant> tenants) {
    double least_seconds = 0;
    for (const Wave& wave : waves) least_seconds += wave.least_seconds;
    last_shift_ = waves.front().first;
    Shift& shift = shifts_.emplace_back(Shift{last_shift_, waves.back().first + waves.back().count});

    for (const Wave& wave : waves) {
      const double seconds = stretch_seconds * wave.least_seconds / least_seconds;
      for (int i = wave.first; i < wave.first + wave.count; ++i) {
        const double steps = seconds / applicants[i].efforts.mean_step.seconds(wave.crowd);
        tenants[i].steps = static_cast<int>(std::clamp<double>(steps, 1, most_items));
      }
      add_launch(wave, shift.launches);
    }
  }

  /// In one launch, a block starts as soon as any other ends.
  void add_launch(const Wave& wave, std::vector<Launch>& launches) const {
    if (!launches.empty() && launches.back().warps == wave.warps &&
        launches.back().shared_bytes == wave.shared_bytes) {
      launches.back().count += wave.count;
      return;
    }
    launches.push_back({static_cast<const Tenant*>(tenants_.get()) + wave.first, wave.count,
                        wave.warps, wave.shared_bytes});
  }

  [[nodiscard]] bool is_over(int model) const {
    Standing standing;
    copy(&standing, standings_[model], sizeof standing, cudaMemcpyDeviceToHost);
    return standing.course.is_over;
  }

  void copy(void* destination, const void* source, Index bytes, cudaMemcpyKind kind) const {
    check(cudaMemcpyAsync(destination, source, bytes, kind, context_.stream), "copy memory");
    synchronize(context_.stream);
  }

  const Context& context_;
  DeviceMemory tenants_;
  std::vector<const Standing*> standings_;  // In the order of the tenants, as are the indices.
  std::vector<Shift> shifts_;
  int last_shift_ = 0;  // Its first model.
  int first_busy_ = 0;  // The first that is not done, or else the last shift's first.
};

}  // namespace
}  // namespace resident

Fitness assess(const Resident& model, const Card& card) {
  // A model that is slower by up to this much still gains once the card has more such models.
  constexpr double many_models = 16;
  Fitness fitness = {resident::obstacle_for(model, card)};
  if (!fitness.obstacle.empty()) return fitness;

  const auto efforts = resident::efforts_of(model, resident::make_floorplan(model, card));
  const double slowdown =
      efforts.mean_step.seconds() / resident::layered_step_seconds(model, card);
  if (efforts.last_step.seconds() > stretch_seconds) return fitness;
  if (slowdown <= std::min<double>(many_models, card.multiprocessors))
    fitness.gain = slowdown <= 1 ? Fitness::Gain::always : Fitness::Gain::among_many_models;
  return fitness;
}

std::unique_ptr<Routine> make_resident_routine(const Context& context,
                                               std::span<const Resident> models) {
  return std::make_unique<resident::ResidentRoutine>(context, models);
}

}  // namespace lamina::cuda
