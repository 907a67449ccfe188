#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "../launch.h"
#include "lamina/error.h"

namespace lamina::cli {

void join_ranks(char** argv) {
  if (!was_launched_with_others()) return;
  const auto program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("lamina-mpi");
  execv(program.c_str(), argv);
  const std::string cause = std::generic_category().message(errno);
  throw Error(ErrorKind::file, "several ranks need " + program.string() +
                                   ", which is built where MPI is installed: " + cause);
}

std::shared_ptr<Communicator> communicator() { return nullptr; }

Ending leave_ranks(Ending own) { return own; }

}  // namespace lamina::cli
