#include <array>
#include <cmath>

#include "backend/backends.h"
#include "lamina/error.h"
#include "plan/chain_planner.h"
#include "verify/checks.h"
#include "verify/random_fit.h"

namespace lamina {
namespace checks {
namespace {

// Around each vector width, pack and warp, with enough rows for several blocks and threads.
constexpr auto shapes = std::to_array<Shape>({{1, 1},
                                              {2, 3},
                                              {7, 16},
                                              {33, 10},
                                              {5, 67},
                                              {64, 64},
                                              {131, 33},
                                              {3, 259},
                                              {600, 5},
                                              {530, 270},
                                              {257, 70},
                                              {19, 1030},
                                              {2, 2100}});
constexpr Shape large_shape = {17'000, 129};

}  // namespace

std::vector<Check> kernel_checks() {
  std::vector<Check> checks = layer_checks();
  for (Check& check : step_checks()) checks.push_back(std::move(check));
  return checks;
}

bool depends_on(const Check& check, const Executor& executor, Precision precision) {
  return precision == Precision::fp32 || check.multiplies ||
         executor.target(precision).element != Element::f32;
}

Verdict run_check(const Check& check, Executor& executor, Precision precision) {
  Outcome outcome;
  int cases = 0;
  const auto run = [&](Shape shape) {
    Trial trial(executor, precision, shape, cases++ + 100 * static_cast<int>(precision));
    check.describe(trial);
    outcome.add(
        fmt::format("{} x {}, {}", shape.rows, shape.cols, shape.padded ? "padded" : "unaligned"),
        trial.outcome());
  };
  for (const Shape& shape : shapes) {
    run(shape);
    run({shape.rows, shape.cols, false});
  }
  // On a GPU, no smaller product would reach cuBLAS.
  if (check.also_large && (precision == Precision::fp32 || check.multiplies)) run(large_shape);
  return {check.name, precision, cases, outcome.error, outcome.limit, outcome.failure};
}

std::vector<Path> paths_of(const Executor& executor, Precision precision) {
  const Job job = {Graph(1, {Linear{1}}), MSE{}, SGD{}, precision};
  const Target target = executor.target(precision);
  const Program fused = plan_fused(job, target, {job, target}, {}, {Task::train, 1}, 0, nullptr);
  std::vector paths = {Path::layered};
  if (executor.assess(std::get<FusedStep>(fused.ops.front())).obstacle.empty())
    paths.push_back(Path::fused);
  if (precision == Precision::fp32) paths.push_back(Path::resident);
  return paths;
}

Verdict run_fits(const Device& device, Precision precision, Path path, int count) {
  Outcome outcome;
  for (int seed = 0; seed < count; ++seed) {
    try {
      outcome.add(fmt::format("seed {}", seed), check_random_fit(device, precision, path, seed));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::diverged) throw;
      outcome.fail(fmt::format("seed {}: {}", seed, error.what()));
    }
  }
  return {fmt::format("{} path", name(path)),
          precision,
          count,
          outcome.error,
          outcome.limit,
          outcome.failure};
}

}  // namespace checks

Verification verify(const Device& device, const std::function<void(const Verdict&)>& on_verdict) {
  constexpr int fits = 8;
  const auto [executor, placement] = open_executor(device, Precision::fp32, {INFINITY});
  Verification result = {
      {placement.device, placement.hardware, executor->capabilities().precisions}};
  const auto report = [&](const Verdict& verdict) {
    result.verdicts.push_back(verdict);
    if (on_verdict) on_verdict(verdict);
  };
  for (const Precision precision : result.device.precisions) {
    for (const checks::Check& check : checks::kernel_checks()) {
      if (checks::depends_on(check, *executor, precision))
        report(checks::run_check(check, *executor, precision));
    }
    for (const Path path : checks::paths_of(*executor, precision))
      report(checks::run_fits(result.device.device, precision, path, fits));
  }
  return result;
}

}  // namespace lamina
