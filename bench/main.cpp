// Times every layer and some whole steps, on each device and in each of its precisions. Names run
// device/precision/layer/... and device/precision/step/..., for --benchmark_filter. Times are by
// the device's own clock, which on a GPU means events.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <set>

#include "backend/backends.h"
#include "measure/step_timer.h"
#include "subjects.h"
#include "verify/checks.h"

namespace lamina::bench {
namespace {

using Pick = std::function<StepTimer::Subject(StepTimer&)>;

/// A fast wrong answer is worth nothing.
void check_once(const Device& device, Precision precision) {
  static std::set<std::pair<Device::Kind, Precision>> checked;
  if (!checked.emplace(device.kind, precision).second) return;
  for (const Path path :
       checks::paths_of(*open_executor(device, precision, {}).executor, precision)) {
    const std::string failure = checks::run_fits(device, precision, path, 2).failure;
    if (!failure.empty()) throw Error(ErrorKind::device, failure);
  }
}

void run(benchmark::State& state, const Network& network, const Device& device, Precision precision,
         const Pick& pick) {
  const Index batch = device.kind == Device::Kind::cuda ? network.gpu_batch : network.cpu_batch;
  StepTimer timer(sequential(network.inputs, parse_layers(network.layers)),
                  {batch, network.loss, network.optimizer, network.clip_norm, device, precision});
  const StepTimer::Subject subject = pick(timer);

  // One timing covers enough runs to hide the cost of starting and of reading the clock.
  subject.seconds_for(1);
  const auto runs = std::clamp<Index>(static_cast<Index>(5e-3 / subject.seconds_for(1)), 1, 1024);
  while (state.KeepRunningBatch(runs)) state.SetIterationTime(subject.seconds_for(runs));

  const auto rate = [](double amount) {
    return benchmark::Counter(amount, benchmark::Counter::kIsIterationInvariantRate);
  };
  state.counters["samples/s"] = rate(static_cast<double>(batch));
  state.counters["B/s"] = rate(subject.cost.bytes);
  if (subject.cost.flops > 0) state.counters["FLOP/s"] = rate(subject.cost.flops);
}

StepTimer::Subject find_part(StepTimer& timer, const Part& part) {
  const std::vector<std::string> names = timer.part_names(part.task);
  const auto found = std::ranges::find_if(
      names, [&](const std::string& name) { return name.ends_with(part.label); });
  return timer.part(found - names.begin(), part.task);
}

void add_all(const Device& device, Precision precision) {
  const auto add = [&](std::string_view kind, const Network& network, const Pick& pick) {
    const std::string title =
        fmt::format("{}/{}/{}/{}", to_string(device), name(precision), kind, network.name);
    benchmark::RegisterBenchmark(title.c_str(),
                                 [=](benchmark::State& state) {
                                   check_once(device, precision);
                                   run(state, network, device, precision, pick);
                                 })
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  };
  for (const Network& network : whole_networks()) {
    add("step", network, &StepTimer::training_step);
    add("inference", network, &StepTimer::inference_step);
  }
  for (const Part& part : parts()) {
    add("layer", part.network, [part](StepTimer& timer) { return find_part(timer, part); });
  }
}

}  // namespace
}  // namespace lamina::bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (const auto& [device, hardware, precisions] : lamina::devices()) {
    if (device.kind == lamina::Device::Kind::reference || device.index > 0) continue;
    benchmark::AddCustomContext(to_string(device), hardware);
    for (const lamina::Precision precision : precisions) lamina::bench::add_all(device, precision);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
} catch (const std::exception& error) {
  std::cerr << "lamina_bench: " << error.what() << '\n';
  return 1;
}
