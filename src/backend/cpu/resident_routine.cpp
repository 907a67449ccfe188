#include "backend/cpu/resident_routine.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "backend/cpu/fused.h"
#include "backend/cpu/stretch.h"

namespace lamina::cpu {
namespace {

class ResidentRoutine final : public Routine {
 public:
  ResidentRoutine(std::span<const Resident> models, int threads, Team& team, SharedScratch& scratch)
      : models_(models),
        threads_(static_cast<int>(std::min<Index>(threads, std::ssize(models)))),
        team_(team) {
    for (const Resident& model : models)
      floats_each_ = std::max(floats_each_, Stretch::Needs(model).floats);
    memory_ = scratch.at_least(threads_ * floats_each_ * Index{sizeof(float)});
  }

  void run(Index times) override {
    for (Index time = 0; time < times; ++time) run_stretch();
  }

 private:
  void run_stretch() {
    std::vector<const Resident*> waiting;
    for (const Resident& model : models_) {
      model.standing->records = 0;
      if (!model.standing->course.is_over) waiting.push_back(&model);
    }
    const Stopwatch watch;
    std::atomic<Index> next = 0;
    const auto threads = static_cast<int>(std::clamp<Index>(std::ssize(waiting), 1, threads_));
    team_.run(threads, {static_cast<float*>(memory_.get()), static_cast<std::size_t>(floats_each_)},
              [&](const Worker& worker) {
                for (Index i = next++; i < std::ssize(waiting); i = next++) {
                  const Stretch::Needs needs(*waiting[i]);
                  Stretch(*waiting[i], needs, worker.scratch()).run(watch);
                  if (watch.seconds() > stretch_seconds) break;
                }
              });
  }

  std::span<const Resident> models_;
  int threads_;
  Team& team_;
  Index floats_each_ = 0;
  std::shared_ptr<void> memory_;
};

}  // namespace

Fitness assess(const Resident& model, int threads) {
  using enum Fitness::Gain;
  // So small a step is mostly overhead on the other paths, however many lanes idle on this one.
  constexpr Index tiny_weights = 3000;
  const Index rows = model.course.pass.batch_rows;
  Fitness fitness = tiles::fitness_of(model.chain, rows, Precision::fp32);
  if (model.chain.products(false) <= tiny_weights) fitness.gain = always;
  const bool is_worth_sharing = rows * tiles::row_work(model.chain, true) > products_worth_sharing;
  if (fitness.gain == always && threads > 1 && is_worth_sharing) fitness.gain = among_many_models;
  return fitness;
}

std::unique_ptr<Routine> make_resident_routine(std::span<const Resident> models, int threads,
                                               Team& team, SharedScratch& scratch) {
  return std::make_unique<ResidentRoutine>(models, threads, team, scratch);
}

}  // namespace lamina::cpu
