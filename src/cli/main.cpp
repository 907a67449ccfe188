#include <CLI/CLI.hpp>
#include <cstdio>
#include <new>

#include "commands.h"
#include "interrupt.h"
#include "lamina/lamina.h"

namespace {

constexpr int failed = 1;
constexpr int misused = 2;
constexpr int signalled = 128;

int complain(const char* message, int status) {
  // Unlike std::print, this cannot throw from a handler of main.
  for (const char* part : {"lamina: ", message, "\n"}) std::fputs(part, stderr);
  return status;
}

int run(int argc, char** argv) {
  using namespace lamina::cli;
  CLI::App app("Trains multilayer perceptrons on GPUs and CPUs.", "lamina");
  app.set_version_flag("--version", "lamina " + std::string(lamina::version()));
  app.require_subcommand(0, 1);
  for (const auto add : {add_train, add_sweep, add_curve, add_predict, add_eval, add_verify,
                         add_bench, add_export, add_generate, add_info})
    add(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return complain((error.what() + std::string("; see --help")).c_str(), misused);
  }
  if (app.get_subcommands().empty()) {
    return complain(
        "name a command: train, sweep, curve, predict, eval, verify, bench, export, generate or "
        "info; see --help",
        misused);
  }
  return std::fflush(stdout) == 0 ? 0 : complain("could not write to standard output", failed);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const lamina::cli::Interrupted& error) {
    return complain(error.what(), signalled + lamina::cli::interrupt());
  } catch (const std::bad_alloc&) {
    return complain("out of host memory", failed);
  } catch (const std::exception& error) {
    return complain(error.what(), failed);
  }
}
