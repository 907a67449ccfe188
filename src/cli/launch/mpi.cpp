#include "lamina/mpi.h"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <thread>
#include <vector>

#include "../launch.h"

namespace lamina::cli {
namespace {

struct World {
  std::shared_ptr<Communicator> ranks;
  /// A rank that has failed must not meet the others in the midst of their training.
  MPI_Comm exit = MPI_COMM_NULL;
};

World world;

/// An Ending of one size.
struct LastWords {
  int status = 0;
  std::array<char, 2048> complaint = {};
};

std::string naming(std::ptrdiff_t rank, std::string_view complaint) {
  return rank == 0 ? std::string(complaint) : fmt::format("rank {}: {}", rank, complaint);
}

/// Sleeps as it waits, since rank 0 may still need the cores to score and report.
std::vector<LastWords> meet_or_abort(const Ending& own) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds patience(2);
  LastWords words = {own.status};
  own.complaint.copy(words.complaint.data(), words.complaint.size() - 1);
  std::vector<LastWords> all(world.ranks->size());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgather(&words, sizeof words, MPI_BYTE, all.data(), sizeof words, MPI_BYTE, world.exit,
                 &request);
  const Clock::time_point deadline = Clock::now() + patience;
  for (int have_met = 0; MPI_Test(&request, &have_met, MPI_STATUS_IGNORE), have_met == 0;) {
    if (own.is_early && Clock::now() > deadline) {
      const std::string cause =
          own.status != 0 ? own.complaint : "it ended before the others began";
      fmt::print(stderr, "lamina: {}\n", naming(world.ranks->rank(), cause));
      MPI_Abort(MPI_COMM_WORLD, std::max(own.status, 1));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return all;
}

}  // namespace

void join_ranks(char** /*argv*/) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  world.ranks = mpi_communicator(MPI_COMM_WORLD);
  MPI_Comm_dup(MPI_COMM_WORLD, &world.exit);
  if (was_launched_with_others() && !communicator()) {
    throw Error(ErrorKind::device,
                "the ranks cannot find each other; use the launcher of the MPI that built lamina");
  }
}

std::shared_ptr<Communicator> communicator() {
  return world.ranks && world.ranks->size() > 1 ? world.ranks : nullptr;
}

// A launcher ends the job at the first bad status, so only the rank that speaks has one.
Ending leave_ranks(Ending own) {
  if (!world.ranks) return own;
  const std::vector<LastWords> all = meet_or_abort(own);
  const bool speaks = leads();
  MPI_Finalize();
  const auto failed = std::ranges::find_if(all, [](const auto& each) { return each.status != 0; });
  if (!speaks || failed == all.end()) return {};
  return {failed->status, naming(failed - all.begin(), failed->complaint.data())};
}

}  // namespace lamina::cli
