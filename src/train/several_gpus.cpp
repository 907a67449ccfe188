#include "train/several_gpus.h"

#include <atomic>
#include <chrono>
#include <future>

#include "base/dealer.h"
#include "plan/resident.h"

namespace lamina {

void train_on_gpus(FitAllCall& call, std::span<const double> costs, std::size_t gpus,
                   const TrainOnGpu& train) {
  std::vector<std::vector<std::size_t>> hands(gpus);
  Dealer dealer(gpus);
  for (std::size_t i = 0; i < costs.size(); ++i) hands[dealer.deal(costs[i])].push_back(i);

  std::atomic<Index> done = 0;
  std::atomic<bool> is_called_off = false;
  const auto drive = [&](std::size_t hand) {
    FitAllOptions options = call.options;
    options.on_progress = [&, before = Index{0}](Index now) mutable {
      done += now - std::exchange(before, now);
    };
    options.should_stop = [&] { return is_called_off.load(); };
    FitAllCall own = {call.candidates, call.data, options, call.results};
    try {
      train(own, hands[hand], hand);
    } catch (...) {
      is_called_off = true;
      throw;
    }
  };

  std::vector<std::future<void>> drivers;
  try {
    for (std::size_t hand = 0; hand < hands.size(); ++hand)
      drivers.push_back(std::async(std::launch::async, drive, hand));
    for (std::future<void>& driver : drivers) {
      const std::chrono::duration<double> pause(stretch_seconds);
      for (bool has_ended = false; !has_ended;) {
        has_ended = driver.wait_for(pause) == std::future_status::ready;
        if (!call.is_stopped) call.tell(done);
        if (call.is_stopped) is_called_off = true;
      }
      driver.get();
    }
  } catch (...) {
    is_called_off = true;
    throw;
  }
}

}  // namespace lamina
