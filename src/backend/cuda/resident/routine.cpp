#include "backend/cuda/resident/routine.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "backend/cuda/resident/effort.h"
#include "backend/cuda/resident/floorplan.h"
#include "backend/cuda/resident/timetable.h"

namespace lamina::cuda {
namespace {

using resident::Launch;
using resident::Tenant;
using resident::Timetable;

std::string obstacle_for(const Resident& model, const Card& card) {
  if (std::max(model.train.count, model.validation.count) > resident::most_counted)
    return "it has over 2^30 rows";
  const resident::Needs needs = resident::needs_of(model);
  const auto lack = [&](const std::string& what, Index bytes) {
    return what + " need " + std::to_string(ceil_div(bytes, 1024)) +
           " KiB of shared memory, and the GPU has " +
           std::to_string(card.block_shared_bytes / 1024);
  };
  if (needs.state_bytes > card.block_shared_bytes)
    return lack("its weights and optimizer state", needs.state_bytes);
  if (needs.bytes > card.block_shared_bytes)
    return lack("its weights, optimizer state and activations", needs.bytes);
  return {};
}

/// The first shift with a model that is not done works, and the others rest.
class ResidentRoutine final : public Routine {
 public:
  ResidentRoutine(const Context& context, Timetable table)
      : context_(context), shifts_(std::move(table.shifts)) {
    if (shifts_.empty()) return;
    for (const Tenant& tenant : table.tenants) standings_.push_back(tenant.model.standing);
    const auto bytes = static_cast<Index>(std::span(table.tenants).size_bytes());
    tenants_ = allocate_device(bytes);
    copy(tenants_.get(), table.tenants.data(), bytes, cudaMemcpyHostToDevice);
  }

  ~ResidentRoutine() override { drain(context_.device, context_.stream); }

  void run(Index times) override {
    const OnDevice on(context_.device);
    for (; times > 0 && !shifts_.empty(); --times) {
      while (first_busy_ < shifts_.back().first && is_over(first_busy_)) ++first_busy_;
      for (const Timetable::Shift& shift : shifts_) {
        const bool rests = first_busy_ < shift.first || first_busy_ >= shift.end;
        for (const Launch& launch : shift.launches) {
          enqueue(launch, static_cast<const Tenant*>(tenants_.get()), rests,
                  context_.queue(context_.stream));
        }
      }
    }
  }

 private:
  [[nodiscard]] bool is_over(int tenant) const {
    Standing standing;
    copy(&standing, standings_[tenant], sizeof standing, cudaMemcpyDeviceToHost);
    return standing.course.is_over;
  }

  void copy(void* destination, const void* source, Index bytes, cudaMemcpyKind kind) const {
    check(cudaMemcpyAsync(destination, source, bytes, kind, context_.stream), "copy memory");
    synchronize(context_.stream);
  }

  const Context& context_;
  std::vector<Timetable::Shift> shifts_;
  std::vector<const Standing*> standings_;
  DeviceMemory tenants_;
  int first_busy_ = 0;  // No tenant before it has work left.
};

}  // namespace

Fitness assess(const Resident& model, const Card& card) {
  // Residents run side by side, so one that is slower by this much gains among as many others.
  constexpr int tolerable_slowdown = 8;
  if (std::string obstacle = obstacle_for(model, card); !obstacle.empty())
    return {std::move(obstacle)};

  const auto efforts = resident::efforts_of(model, resident::make_floorplan(model, card));
  if (efforts.last_step.seconds() > 10 * stretch_seconds)
    return {"one step would hold the GPU for over a second"};
  const double slowdown = efforts.mean_step.seconds() / resident::layered_step_seconds(model, card);
  if (efforts.last_step.seconds() > stretch_seconds ||
      slowdown > std::min(tolerable_slowdown, card.multiprocessors))
    return {.gain = Fitness::Gain::never};
  return {.gain = slowdown <= 1 ? Fitness::Gain::always : Fitness::Gain::among_many_models};
}

std::unique_ptr<Routine> make_resident_routine(const Context& context,
                                               std::span<const Resident> models) {
  return std::make_unique<ResidentRoutine>(context, resident::make_timetable(models, context.card));
}

}  // namespace lamina::cuda
