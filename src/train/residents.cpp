#include "train/residents.h"

#include <deque>

#include "backend/planned/device_state.h"
#include "backend/planned/lodging.h"
#include "backend/planned/pool.h"
#include "backend/planned/routes.h"

namespace lamina {
namespace {

constexpr Target packed_tightly = {.tensor_alignment = 4};

}  // namespace

/// The candidates that are on the device at one time.
class Residents::Wave {
 public:
  Wave(Residents& host, std::span<const std::size_t> candidates)
      : host_(host), call_(host.call_), pool_(host.executor_) {
    for (const std::size_t candidate : candidates) guests_.emplace_back(*this, candidate);
  }

  Wave(const Wave&) = delete;
  Wave& operator=(const Wave&) = delete;
  ~Wave() {
    for (Guest& guest : guests_) {
      if (guest.is_open) guest.own.fit().undo();
    }
  }

  void run(Index done_before) {
    std::vector<Resident> models;
    models.reserve(guests_.size());
    for (Guest& guest : guests_) models.push_back(move_in(guest));
    pool_.upload();
    Lodging lodging(host_.executor_, std::move(models));
    for (;;) {
      lodging.run_stretch();
      Index done = 0;
      for (std::size_t i = 0; i < guests_.size(); ++i) {
        const Report report = lodging.report(i);
        attempt(guests_[i], [&](Fit& fit) { fit.hear(report); });
        done += report.course.is_over ? 1 : 0;
      }
      if (done == std::ssize(guests_)) break;
      call_.tell(done_before + done);
      if (call_.is_stopped) break;
    }
    pool_.download();
    for (std::size_t i = 0; i < guests_.size(); ++i)
      move_out(guests_[i], lodging.report(i).course.is_over);
  }

 private:
  struct Guest {
    // The CPU is opened for it only if its loss must be scored again, to tell whether it blew up.
    Guest(Wave& wave, std::size_t index)
        : candidate(index),
          own(wave.call_.candidates[index], wave.call_.data, wave.call_.options, Device::cpu(1)),
          state(own.session().job(), wave.pool_, packed_tightly, 0) {}

    std::size_t candidate;
    CandidateFit own;
    DeviceState state;
    bool is_open = false;  ///< Its fit has begun, and has neither finished nor failed.
  };

  template <class Step>
  void attempt(Guest& guest, Step step) {
    if (!guest.is_open) return;
    try {
      step(guest.own.fit());
    } catch (const Error& error) {
      call_.fail(guest.candidate, error);
      guest.is_open = false;
      guest.own.fit().undo();
    }
  }

  Selection selection(const Rows& rows) {
    const std::uint32_t*& list = lists_[{rows.chosen.data(), rows.chosen.size()}];
    if (list == nullptr && !rows.chosen.empty()) {
      const std::vector<std::uint32_t> narrow(rows.chosen.begin(), rows.chosen.end());
      const Index bytes = std::ssize(narrow) * Index{sizeof(std::uint32_t)};
      void* there = pool_.allocate(bytes).get();
      pool_.write(there, narrow.data(), bytes);
      list = static_cast<const std::uint32_t*>(there);
    }
    return selection_of(host_.held(rows.data), list, rows.count());
  }

  Resident move_in(Guest& guest) {
    Fit& fit = guest.own.fit();
    ModelState& model = guest.own.session().model();
    DeviceState& state = guest.state;
    fit.begin();
    guest.is_open = true;
    state.set_weights(model.weights());
    state.set_scaling(model.feature_scaling, model.target_scaling);
    state.set_rate(fit.plan(), 0);
    return state.resident({fit.course(), selection(fit.train()),
                           fit.validation() ? selection(*fit.validation()) : Selection{}});
  }

  void move_out(Guest& guest, bool is_over) {
    attempt(guest, [&](Fit& fit) {
      if (is_over) {
        fit.finish(fit.course().patience > 0 ? guest.state.best_weights() : guest.state.weights());
      } else {
        fit.stop(0);
        fit.undo();
      }
    });
    guest.is_open = false;
    call_.results[guest.candidate].history = guest.own.fit().take_history();
  }

  Residents& host_;
  FitAllCall& call_;
  Pool pool_;
  std::deque<Guest> guests_;
  std::map<ListKey, const std::uint32_t*> lists_;
};

const DataView& Residents::held(const DataView& data) {
  auto found = data_.find(DataKey(data));
  if (found == data_.end()) found = data_.emplace(DataKey(data), feeder_.hold(data, 0)).first;
  return found->second.view;
}

bool Residents::admits(CandidateFit& own) {
  const Job& job = own.session().job();
  const Fit& fit = own.fit();
  return choose(Path::resident, job, true, Fitness::Gain::among_many_models,
                [&] {
                  const Rows& train = fit.train();
                  const Rows validation = fit.validation().value_or(Rows{});
                  const ResidentFit work = {
                      fit.course(), selection_of(train.data, nullptr, train.count()),
                      selection_of(validation.data, nullptr, validation.count())};
                  Fitness fitness =
                      executor_.assess(plan_resident(job, {job, packed_tightly}, {}, work));
                  if (fitness.obstacle.empty() &&
                      !(feeder_.in_reach(held(train.data)) &&
                        (!fit.validation() || feeder_.in_reach(held(validation.data)))))
                    fitness.obstacle = no_room_for_data;
                  return fitness;
                })
      .taken;
}

void Residents::train(std::span<const std::size_t> candidates) {
  // Waves are of equal size, as a small last one would leave most of the device idle.
  const Index count = std::ssize(candidates);
  const Index waves = ceil_div(count, executor_.capabilities().resident_models);
  for (Index wave = 0; wave < waves; ++wave) {
    const Index first = count * wave / waves;
    const Index end = count * (wave + 1) / waves;
    const auto guests = candidates.subspan(first, end - first);
    if (call_.is_stopped) {
      for (const std::size_t guest : guests) call_.results[guest].history.stopped = true;
      continue;
    }
    Wave(*this, guests).run(first);
    if (!call_.is_stopped) call_.tell(end);
  }
}

}  // namespace lamina
