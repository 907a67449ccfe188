#include <algorithm>
#include <cstdio>

#include "commands.h"
#include "common.h"

namespace lamina::cli {
namespace {

struct VerifySettings {
  Hardware hardware;
  bool json = false;
};

void declare_verify(CLI::App& app, VerifySettings& s) {
  s.hardware.declare_device(app);
  add_json_flag(app, s.json);
}

void print_row(const Verdict& verdict) {
  fmt::print("{:<28}{:<11}{:>5}{:>13.2e}{:>10.1e}  {}\n", verdict.name, name(verdict.precision),
             verdict.cases, verdict.worst_error, verdict.limit,
             verdict.failure.empty() ? "ok" : "FAILED: " + verdict.failure);
  std::fflush(stdout);
}

Json verdict_json(const Verdict& verdict) {
  return {{"name", verdict.name},
          {"precision", name(verdict.precision)},
          {"cases", verdict.cases},
          {"worst_error", verdict.worst_error},
          {"limit", verdict.limit},
          {"failure", verdict.failure.empty() ? Json() : Json(verdict.failure)}};
}

void run_verify(const VerifySettings& s) {
  Json json;
  bool first = true;
  const Verification result = verify(s.hardware.device(), [&](const Verdict& verdict) {
    json["checks"].push_back(verdict_json(verdict));
    if (s.json) return;
    if (std::exchange(first, false)) {
      fmt::print("{:<28}{:<11}{:>5}{:>13}{:>10}\n", "check", "precision", "cases", "worst error",
                 "limit");
    }
    print_row(verdict);
  });
  const auto failed = std::ranges::count_if(
      result.verdicts, [](const Verdict& verdict) { return !verdict.failure.empty(); });
  const std::string device =
      fmt::format("{} ({})", to_string(result.device.device), result.device.hardware);
  if (s.json) {
    json.update({{"device", to_string(result.device.device)},
                 {"hardware", result.device.hardware},
                 {"failed", failed}});
    print(json);
  } else if (failed == 0) {
    fmt::print("all {} checks passed on {}\n", result.verdicts.size(), device);
  }
  if (failed > 0) {
    throw Error(ErrorKind::device, fmt::format("{} of {} checks failed on {}", failed,
                                               result.verdicts.size(), device));
  }
}

}  // namespace

void add_verify(CLI::App& app) {
  add_command(app, "verify", "Check every kernel of a device against the reference", declare_verify,
              run_verify);
}

}  // namespace lamina::cli
