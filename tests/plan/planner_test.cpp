#include "plan/planner.h"

#include <gmock/gmock.h>

#include "plan/cost.h"

namespace lamina {
namespace {

using ::testing::ElementsAre;

Program planned(const Job& job, Task task, const Target& target = {}) {
  const Layout layout(job, target);
  std::vector<float> flat(layout.size());
  Clock clock({}, false);
  return plan(job, target, layout,
              {.parameters = flat.data(), .gradients = flat.data(), .clock = &clock}, {task, 256},
              nullptr);
}

Job job_of(Index inputs, const std::string& layers) {
  return {Graph(inputs, parse_layers(layers)), CrossEntropy{}, SGD{}};
}

TEST(Planner, FusesBiasActivationAndDropoutAndFoldsTheLastBiasIntoTheLoss) {
  const Program program = planned(job_of(784, "256,relu,dropout:0.2,10"), Task::train);
  EXPECT_THAT(
      program.labels,
      ElementsAre("gather batch", "0 linear 784>256 forward", "0 bias+relu+dropout forward",
                  "3 linear 256>10 forward", "cross_entropy loss",
                  "3 linear 256>10 weight gradient", "3 linear 256>10 input gradient",
                  "0 bias+relu+dropout backward", "0 linear 784>256 weight gradient", "update"));
  EXPECT_EQ(cost_of(program.ops).flops, 2.0 * 256 * (2 * 784 * 256 + 3 * 256 * 10));
}

TEST(Planner, StopsTheBackwardPassAtFrozenLayers) {
  Job job = job_of(8, "16,tanh,4");
  job.frozen = {0};
  EXPECT_THAT(planned(job, Task::train).labels,
              ElementsAre("gather batch", "0 linear 8>16 forward", "0 bias+tanh forward",
                          "2 linear 16>4 forward", "cross_entropy loss",
                          "2 linear 16>4 weight gradient", "update"));
}

TEST(Planner, ReusesBuffersOnceTheyAreDead) {
  constexpr Index buffer = Index{256} * 64 * sizeof(float);
  std::string layers;
  for (int depth = 0; depth < 20; ++depth) layers += "64,relu,";
  const Job job = job_of(64, layers + "64");
  EXPECT_EQ(planned(job, Task::outputs).arena_bytes, 2 * buffer);
  // Each layer's input, two gradients at a time, and the labels.
  EXPECT_LE(planned(job, Task::train).arena_bytes, 24 * buffer);
}

}  // namespace
}  // namespace lamina
