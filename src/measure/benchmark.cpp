#include "lamina/benchmark.h"

#include <algorithm>

#include "base/fail.h"
#include "measure/step_timer.h"

namespace lamina {
namespace {

/// The best of a few runs, each long enough to time. Finding that length is the warm-up.
Timing measure(const StepTimer::Subject& subject, double seconds) {
  constexpr int runs = 4;
  Index repeats = 1;
  while (subject.seconds_for(repeats) < seconds / (2 * runs)) repeats *= 2;
  double best = subject.seconds_for(repeats);
  for (int run = 1; run < runs; ++run) best = std::min(best, subject.seconds_for(repeats));
  Timing timing = subject.cost;
  timing.seconds = best / static_cast<double>(repeats);
  return timing;
}

}  // namespace

BenchmarkReport benchmark(const Model& model, const BenchmarkOptions& options) {
  require(options.seconds > 0 && options.seconds <= 3600, "cannot time things for {} seconds each",
          options.seconds);
  StepTimer timer(model, options);
  BenchmarkReport report = {timer.placement(), timer.handicap(), timer.ceilings(), {}, {}, {}};
  report.training_step = measure(timer.training_step(), 4 * options.seconds);
  report.inference_step = measure(timer.inference_step(), options.seconds);
  for (std::size_t part = 0, parts = timer.part_names().size(); part < parts; ++part) {
    report.parts.push_back(measure(timer.part(part), options.seconds));
  }
  return report;
}

}  // namespace lamina
