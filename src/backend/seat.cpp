#include "backend/seat.h"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>

#include "backend/cpu/quota.h"
#include "backend/cpu/team.h"

namespace lamina {
namespace {

struct Neighbour {
  std::size_t machine = 0;
  std::size_t gpus = 0;  ///< Launchers such as Slurm may show each rank its own.
  cpu_set_t cores = {};
};

Neighbour this_process() {
  utsname system = {};
  uname(&system);
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::hash<std::string_view> hash;
  Neighbour self = {hash(system.nodename), hash(visible != nullptr ? visible : "all")};
  sched_getaffinity(0, sizeof self.cores, &self.cores);
  return self;
}

/// Each core is divided among the ranks that may run on it, and a quota among all on the machine.
int own_threads(const Neighbour& self, std::span<const Neighbour> on_machine) {
  double cores = 0;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    const auto runs_there = [&](const Neighbour& each) {
      return CPU_ISSET(core, &each.cores) != 0;
    };
    if (runs_there(self))
      cores += 1 / static_cast<double>(std::ranges::count_if(on_machine, runs_there));
  }
  Index threads = std::min<Index>(static_cast<Index>(cores + 1e-6), cpu::thread_count(0));
  if (const Index quota = cpu::cpu_quota(); quota > 0)
    threads = std::min(threads, quota / std::ssize(on_machine));
  return static_cast<int>(std::max<Index>(threads, 1));
}

}  // namespace

Seat take_seat(const Ranks& ranks) {
  if (!ranks) return {};
  const Neighbour self = this_process();
  std::vector<Neighbour> neighbours = ranks.gather(self);
  const auto shares_gpus = [&](const Neighbour& other) {
    return other.machine == self.machine && other.gpus == self.gpus;
  };
  const auto before = std::span(neighbours).first(ranks.own());
  Seat seat = {static_cast<int>(std::ranges::count_if(before, shares_gpus)),
               static_cast<int>(std::ranges::count_if(neighbours, shares_gpus))};
  std::erase_if(neighbours, [&](const Neighbour& other) { return other.machine != self.machine; });
  // The same for all, so that they choose the same kind of device.
  seat.threads = ranks.together([&] { return own_threads(self, neighbours); }, std::ranges::min);
  return seat;
}

}  // namespace lamina
