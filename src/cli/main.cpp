#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <new>
#include <string_view>

#include "commands.h"
#include "interrupt.h"
#include "lamina/lamina.h"
#include "launch.h"

namespace lamina::cli {
namespace {

constexpr int went_wrong = 1;
constexpr int misused = 2;
constexpr int signalled = 128;

Ending run(int argc, char** argv) {
  constexpr std::array<std::string_view, 3> shared_by_ranks = {"train", "sweep", "curve"};
  if (argc > 1 && std::ranges::contains(shared_by_ranks, argv[1])) join_ranks(argv);

  CLI::App app("Trains multilayer perceptrons on GPUs and CPUs.", "lamina");
  app.set_version_flag("--version", "lamina " + std::string(version()));
  app.require_subcommand(0, 1);
  for (const auto add : {add_train, add_sweep, add_curve, add_predict, add_eval, add_verify,
                         add_bench, add_export, add_generate, add_info})
    add(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return {.status = leads() ? app.exit(request) : 0, .is_early = true};
  } catch (const CLI::ParseError& error) {
    return {misused, error.what() + std::string("; see --help")};
  }
  if (app.get_subcommands().empty()) {
    return {
        misused,
        "name a command: train, sweep, curve, predict, eval, verify, bench, export, generate or "
        "info; see --help"};
  }
  return std::fflush(stdout) == 0 ? Ending()
                                  : Ending{went_wrong, "could not write to standard output"};
}

Ending ending_of(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const Interrupted& error) {
    // Another rank may have had the signal.
    return {signalled + (interrupt() != 0 ? interrupt() : SIGTERM), error.what()};
  } catch (const std::bad_alloc&) {
    return {went_wrong, "out of host memory"};
  } catch (const std::exception& error) {
    return {went_wrong, error.what()};
  }
}

}  // namespace
}  // namespace lamina::cli

int main(int argc, char** argv) {
  using namespace lamina::cli;
  const Ending ending = leave_ranks(ending_of(argc, argv));
  if (!ending.complaint.empty()) std::fputs(("lamina: " + ending.complaint + "\n").c_str(), stderr);
  return ending.status;
}
