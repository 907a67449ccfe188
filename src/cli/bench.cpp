#include "commands.h"
#include "common.h"
#include "recipe.h"

namespace lamina::cli {
namespace {

struct BenchSettings {
  NetworkOptions network = {.layers = "256,relu,10"};
  Index inputs = 784;
  BenchmarkOptions benchmark;
  LossOptions loss;
  OptimizerOptions optimizer;
  Hardware hardware;
  bool json = false;
};

void declare_bench(CLI::App& app, BenchSettings& s) {
  app.add_option("--layers", s.network.layers, "The network, as for train [256,relu,10]");
  add_number<Index>(app, "--inputs", s.inputs, "Features in a row [784]");
  add_number<Index>(app, "--batch-size", s.benchmark.batch_size, "Rows in a step [256]");
  add_number<double>(app, "--seconds", s.benchmark.seconds,
                     "About how long to time each part [0.05]");
  s.loss.declare(app);
  s.optimizer.declare(app);
  add_number<double>(app, "--clip-norm", s.benchmark.clip_norm,
                     "Clip gradients to this global norm");
  s.hardware.declare(app);
  add_json_flag(app, s.json);
}

Json timing_json(const Timing& timing) {
  return {{"name", timing.name},
          {"seconds", timing.seconds},
          {"flops", timing.flops},
          {"bytes", timing.bytes}};
}

void print_json(const BenchmarkReport& report) {
  Json json = to_json(report.placement);
  json["handicap"] = report.handicap.empty() ? Json() : Json(report.handicap);
  json["ceilings"] = {{"bytes_per_second", report.ceilings.bytes_per_second},
                      {"flops_per_second", report.ceilings.flops_per_second}};
  for (const Timing& part : report.parts) json["parts"].push_back(timing_json(part));
  json["training_step"] = timing_json(report.training_step);
  json["inference_step"] = timing_json(report.inference_step);
  print(json);
}

void print_table(const BenchmarkReport& report, Index batch_size) {
  const auto [bandwidth, peak] = report.ceilings;
  if (!report.handicap.empty()) fmt::print("warning   {}\n", report.handicap);
  fmt::print("device    {}\nceilings  {:.1f} GB/s from memory, {:.1f} GFLOP/s\n\n",
             describe(report.placement), bandwidth / 1e9, peak / 1e9);
  fmt::print("{:<42}{:>11}{:>12}{:>9}{:>10}{:>14}\n", "", "us", "rows/s", "GB/s", "GFLOP/s",
             "of ceiling");
  const auto print_row = [&](const Timing& timing) {
    const double bytes = timing.bytes / timing.seconds;
    const double flops = timing.flops / timing.seconds;
    const bool computes = timing.flops > 0;
    fmt::print("{:<42}{:>11.2f}{:>12.3e}{:>9.1f}{:>10}{:>5.0f}% {}\n", timing.name,
               1e6 * timing.seconds, static_cast<double>(batch_size) / timing.seconds, bytes / 1e9,
               computes ? fmt::format("{:.1f}", flops / 1e9) : "",
               100 * (computes ? flops / peak : bytes / bandwidth), computes ? "FLOP/s" : "GB/s");
  };
  for (const Timing& part : report.parts) print_row(part);
  fmt::print("\n");
  print_row(report.training_step);
  print_row(report.inference_step);
  fmt::print(
      "\nEach part is timed alone, so one that fits in a cache can pass the memory's rate.\n"
      "FLOPs count every term, so a CPU product that skips zeros can pass the peak.\n");
}

void run_bench(const BenchSettings& s) {
  BenchmarkOptions options = s.benchmark;
  options.loss = s.loss.build(MSE{});
  options.optimizer = s.optimizer.build();
  options.device = s.hardware.device();
  options.precision = s.hardware.precision();
  options.path = s.hardware.path();
  const BenchmarkReport report = benchmark(s.network.build(s.inputs, 0, 0), options);
  if (s.json) return print_json(report);
  print_table(report, options.batch_size);
}

}  // namespace

void add_bench(CLI::App& app) {
  add_command(app, "bench", "Time a network's layers and steps", declare_bench, run_bench);
}

}  // namespace lamina::cli
