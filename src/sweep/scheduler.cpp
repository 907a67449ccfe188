#include "sweep/scheduler.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/philox.h"

namespace lamina {
namespace {

std::uint64_t seed_of_fit(std::uint64_t seed, Index fold, Index repeat) {
  constexpr std::uint32_t purpose = 0xfffffffe;  // Apart from what training and splits draw.
  const RandomWords words = philox(
      {static_cast<std::uint32_t>(fold), static_cast<std::uint32_t>(repeat), purpose, 0}, seed);
  return std::uint64_t{words[1]} << 32U | words[0];
}

}  // namespace

Scheduler::Encoding Scheduler::encoding_of(const Entrant& entrant) {
  return {&SamplesState::of(entrant.samples), entrant.most_rows, entrant.stopping_share,
          std::holds_alternative<CrossEntropy>(entrant.loss)};
}

void Scheduler::train(std::span<Entrant* const> entrants, const Placement& placement) {
  conditions_ = entrants.front()->conditions;
  placement_ = placement;
  tell(0);
  std::map<Encoding, std::size_t> group_of;
  std::vector<std::vector<Entrant*>> groups;
  for (Entrant* entrant : entrants) {  // NOLINT(misc-const-correctness): groups change them.
    const auto [found, is_new] = group_of.emplace(encoding_of(*entrant), groups.size());
    (is_new ? groups.emplace_back() : groups[found->second]).push_back(entrant);
  }
  for (const std::vector<Entrant*>& group : groups) queue_alike(group);
  run_wave();
}

// Each fold is encoded once. Where all of them can be held, variants finish one after another, so
// that a sweep that is stopped has some to rank.
void Scheduler::queue_alike(std::span<Entrant* const> entrants) {
  const Index bytes = entrants.front()->data_bytes(options_.validation);
  const Index at_once = std::clamp<Index>(allowance_ / bytes, 1, folds_.count());
  for (Index first = 0; first < folds_.count(); first += at_once) {
    const Index end = std::min(first + at_once, folds_.count());
    if (held_bytes_ + (end - first) * bytes > allowance_) {
      run_wave();
      held_.clear();
      held_bytes_ = 0;
    }
    held_bytes_ += (end - first) * bytes;
    for (Entrant* entrant : entrants) {
      for (Index fold = first; fold < end; ++fold) {
        for (Index repeat = 0; repeat < options_.repeats; ++repeat) queue(*entrant, fold, repeat);
      }
    }
  }
}

void Scheduler::queue(Entrant& entrant, Index fold, Index repeat) {
  if (std::cmp_not_equal(dealer_.deal(entrant.flops), ranks_.own())) return;
  if (wave_.bytes() + entrant.model_bytes > allowance_) run_wave();
  if (study_.stopped) return;
  entrant.by_name([&] {
    std::shared_ptr<const FoldData> data = data_for(entrant, fold);
    Candidate candidate =
        entrant.candidate(design_, *data, seed_of_fit(entrant.conditions.seed, fold, repeat));
    Index& parameters = entrant.evaluation.parameters;
    parameters = std::max(parameters, candidate.model.parameter_count());
    wave_.add({&entrant, std::move(data), fold, repeat}, std::move(candidate));
  });
}

std::shared_ptr<const FoldData> Scheduler::data_for(const Entrant& entrant, Index fold) {
  std::shared_ptr<const FoldData>& data = held_[{encoding_of(entrant), fold}];
  if (!data) {
    data = std::make_shared<const FoldData>(
        entrant.prepare(folds_, folds_.split(fold, entrant.most_rows), options_.validation));
  }
  return data;
}

void Scheduler::run_wave() {
  if (wave_.empty()) return;
  Device device = conditions_.device;
  device.kind = placement_.device.kind;
  wave_.run({device, conditions_.precision, conditions_.path, [this](Index done) { tell(done); },
             should_stop_},
            seat_, study_);
  if (study_.models < models_ && should_stop_ && should_stop_()) study_.stopped = true;
}

void Scheduler::tell(Index done_in_wave) const {
  if (!options_.on_progress) return;
  // The other ranks are taken to have come as far.
  const Index done = (study_.models + done_in_wave) * ranks_.count();
  options_.on_progress({ranks_ ? std::min(done, models_ - 1) : done, models_, placement_});
}

}  // namespace lamina
