// Many models, dealt out among ranks and GPUs, come out as in one process on one device.

#include <set>

#include "ranks/world.h"
#include "sweep/sweep_samples.h"

namespace lamina::testing {
namespace {

class SharedSweep : public OnRanks {
 protected:
  static SweepOptions alone() {
    return {.folds = 3, .conditions = {.device = on_gpus() ? Device::cuda(0) : device()}};
  }
  static SweepOptions shared() {
    return {.folds = 3, .conditions = {.device = device()}, .communicator = world()};
  }

  Dataset rows = saddle(30);
  Design design = by_layers(MSE{}, {.epochs = 3});
};
LAMINA_TEST_ON(SharedSweep, rank_devices());

TEST_P(SharedSweep, RanksAsOneProcessDoes) {
  const Grid grid = {{"layers", "{2|5},{relu|layernorm},out"}, {"lr", "{0.05|1e30}"}};
  const SweepResult want = sweep(Samples(rows), grid, design, alone());
  Index made = 0;
  const auto counting = [&](const FitContext& fit) { return ++made, design(fit); };
  const SweepResult result = sweep(Samples(rows), grid, counting, shared());

  EXPECT_EQ(result.models, 24);
  EXPECT_LE(made, 24 / world()->size() + 12);  // Each variant is also made once to be checked.
  EXPECT_EQ(validation_losses(result.ranking), validation_losses(want.ranking));
  ASSERT_EQ(result.ranking.size(), want.ranking.size());
  for (const auto& [own, other] : std::views::zip(result.ranking, want.ranking)) {
    EXPECT_EQ(own.position, other.position);
    EXPECT_EQ(own.parameters, other.parameters);
    EXPECT_STREQ(own.failure ? own.failure->what() : "",
                 other.failure ? other.failure->what() : "");
  }
  EXPECT_TRUE(result.ranking.back().failure);
  ASSERT_EQ(result.winner.has_value(), world()->rank() == 0);
  if (!result.winner || !want.winner) return;
  EXPECT_EQ(values_of(result.winner->model), values_of(want.winner->model));
}

TEST_P(SharedSweep, MayLeaveARankWithNoModel) {
  const auto curve = [&](SweepOptions options) {
    options.held_out = 0.3;
    const std::array sizes = {1.0};
    return learning_curve(Samples(rows), {{{"layers", "3,out"}}}, design, options, sizes);
  };
  const std::vector<double> losses = validation_losses(curve(shared()).points);
  EXPECT_EQ(losses.size(), 1);
  EXPECT_EQ(losses, validation_losses(curve(alone()).points));
}

TEST(SeveralCudaDevices, ShareTheModelsOfOneProcess) {
  if (gpu_count() == 0) GTEST_SKIP() << "there is no GPU";
  const Dataset rows = saddle(20);
  const auto train = [&](Device device, std::set<int>& gpus) {
    std::vector<Candidate> candidates;
    for (int i = 0; i < 2 * gpu_count(); ++i) {
      Model model = sequential(3, parse_layers(i < gpu_count() ? "4,tanh,1" : "4,layernorm,1"),
                               {.seed = candidates.size()});
      candidates.push_back({std::move(model), MSE{}, Adam{}, {.epochs = 2}});
    }
    Index heard = 0;
    for (const FitResult& result :
         fit_all(candidates, rows,
                 {.device = device, .on_progress = [&](Index done) { heard = done; }}))
      gpus.insert(result.placement.device.index);
    EXPECT_EQ(heard, candidates.size());
    Floats weights;
    for (const Candidate& candidate : candidates) weights.append_range(values_of(candidate.model));
    return weights;
  };
  std::set<int> named;
  std::set<int> all;
  EXPECT_EQ(train(Device::cuda(), all), train(Device::cuda(0), named));
  EXPECT_EQ(named, std::set{0});
  EXPECT_EQ(all.size(), gpu_count());
}

}  // namespace
}  // namespace lamina::testing
