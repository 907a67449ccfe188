#pragma once

// How the program was started: alone, or as one of several ranks. `lamina` itself needs no MPI, and
// under a launcher it hands over to `lamina-mpi`. They differ only in what stands behind these
// functions, which is launch/alone.cpp or launch/mpi.cpp.

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include "lamina/communicator.h"

namespace lamina::cli {

struct Ending {
  int status = 0;
  std::string complaint = {};
  bool is_early = status != 0;  ///< Whether other ranks could be left waiting for this one.
};

/// Before a command that ranks can share. It may replace this process.
void join_ranks(char** argv);

/// Null for a process on its own.
std::shared_ptr<Communicator> communicator();

/// What this process is to exit with and to say, so that the whole job says one thing once. If it
/// has failed and the others do not soon end too, it ends them all, and does not return.
Ending leave_ranks(Ending own);

/// Whether this process is the one that prints and saves.
inline bool leads() {
  const std::shared_ptr<Communicator> ranks = communicator();
  return !ranks || ranks->rank() == 0;
}

/// Whether Open MPI's launcher, or MPICH's, says that it has started several processes.
inline bool was_launched_with_others() {
  const auto is_several = [](const char* variable) {
    const char* const count = std::getenv(variable);
    return count != nullptr && std::string_view(count) != "1";
  };
  // Slurm sets PMI_SIZE too, even for tasks that have nothing to do with each other.
  return is_several("OMPI_COMM_WORLD_SIZE") ||
         (is_several("PMI_SIZE") && std::getenv("MPI_LOCALNRANKS") != nullptr);
}

}  // namespace lamina::cli
