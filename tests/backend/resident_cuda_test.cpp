// What the GPU's resident kernel does that ordinary fits on a small device do not reach.

#include <gmock/gmock.h>

#include <deque>

#include "backend/backends.h"
#include "backend/planned/device_state.h"
#include "backend/planned/lodging.h"
#include "graph/initialize.h"
#include "support/devices.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

class CudaResident : public OnCuda {
 protected:
  void SetUp() override {
    OnCuda::SetUp();
    if (!IsSkipped()) gpu = open_executor(Device::cuda(), Precision::fp32, {}).executor;
  }

  Cursor::Source upload(const Matrix& matrix) {
    const auto bytes = static_cast<Index>(matrix.values().size_bytes());
    void* there = blocks.emplace_back(gpu->allocate(bytes)).get();
    gpu->write(there, matrix.values().data(), bytes);
    return {static_cast<const float*>(there), matrix.cols()};
  }

  /// With starting weights, in a new state.
  Resident move_in(const Job& job, const ResidentFit& work) {
    DeviceState& state = states.emplace_back(job, *gpu, gpu->target(Precision::fp32), 0);
    state.set_weights(initial_weights(job.graph, {}));
    state.set_rate({.peak = 0.02, .warmup_steps = 4, .cosine_steps = 20}, 0);
    return state.resident(work);
  }

  Fitness assess(const std::string& layers, Index inputs, Index rows) {
    const Job job = {Graph(inputs, parse_layers(layers)), MSE{}, Adam{}};
    const ResidentFit work = {
        {.epochs = 1, .pass = {rows}, .cuts = {}}, {{}, {}, {}, nullptr, rows}, {}};
    return gpu->assess(plan_resident(job, {job, gpu->target(Precision::fp32)}, {}, work));
  }

  std::unique_ptr<Executor> gpu;
  std::vector<std::shared_ptr<void>> blocks;
  std::deque<DeviceState> states;
};

// Each wave of models gets a share of a stretch, by how slow they look. So companions that look
// slow cut a model's stretches short, or make it wait, and yet take no time to run.
TEST_F(CudaResident, SlowCompanionsCutEpochsAndChangeNoBit) {
  const Dataset data = largest_feature(45, 5, 3);
  const Selection rows = {upload(data.features), upload(data.targets), {}, nullptr, 45};
  const Job job = {Graph(5, parse_layers("6,tanh,dropout:0.3,3")), CrossEntropy{}, Adam{}};
  Course course = {.epochs = 3, .pass = {7, 7, 3, Shuffle(45, 1, 0)}, .cuts = {0.5, 1}};
  course.validates = true;

  struct Run {
    Weights weights;
    std::vector<double> losses = {};
    std::vector<Index> batches = {};  // Where each stretch ended.
  };
  const auto train = [&](Index slowness) {
    std::vector<Resident> models;
    if (slowness > 0) {
      // Its only batch is the short last one.
      models.push_back(
          move_in(job, {{.epochs = 2, .pass = {slowness, 1, 45}, .cuts = {}}, rows, {}}));
      Resident finished = models.front();
      finished.course.is_over = true;
      models.resize(gpu->capabilities().resident_models / 16, finished);
    }
    models.push_back(move_in(job, {course, rows, rows}));
    Lodging lodging(*gpu, models);
    Run run;
    for (bool is_over = false; !is_over && run.batches.size() < 100;) {
      lodging.run_stretch();
      const Report report = lodging.report(models.size() - 1);
      for (const EpochRecord& record : report.records)
        run.losses.insert(run.losses.end(), {record.train.loss, record.validation.loss});
      run.batches.push_back(report.batch);
      is_over = report.course.is_over;
    }
    run.weights = states.back().weights();
    return run;
  };

  const Run alone = train(0);
  EXPECT_EQ(alone.batches.size(), 1);
  EXPECT_EQ(alone.losses.size(), 6);

  const Run cut = train(5'000'000);
  EXPECT_THAT(cut.batches, ::testing::Contains(::testing::Gt(0)));
  EXPECT_EQ(cut.weights, alone.weights);
  EXPECT_EQ(cut.losses, alone.losses);

  const Run kept_waiting = train(500'000'000);
  EXPECT_EQ(kept_waiting.batches.size(), 3);  // One for each of the companion's steps, and its own.
  EXPECT_EQ(kept_waiting.weights, alone.weights);
  EXPECT_EQ(kept_waiting.losses, alone.losses);
}

TEST_F(CudaResident, EachWayOfSharingRowsGivesTheReferencesFit) {
  struct Case {
    const char* layers;
    Index inputs;
    Index rows;
    Index batch;
  };
  for (const Case& shape : {
           Case{"3", 3, 2500, 2500},                               // More rows than threads.
           Case{"6,sigmoid,2,tanh,3", 3, 601, 601},                // Warps that work apart.
           Case{"10,gelu,10,elu,3", 3, 1500, 799},                 // Warps that share rows.
           Case{"50,silu,dropout:0.2,30,tanh,3", 21, 1100, 1001},  // Several bands in a batch.
           Case{"5,tanh,dropout:0.1,3", 4, 23, 1},                 // Several batches held.
           Case{"70,tanh,33,softplus,3", 90, 11, 5},               // Several rounds of tiles.
       }) {
    Dataset data = largest_feature(shape.rows, shape.inputs, 3);
    data.weights = noise(shape.rows, 1, 2);
    for (float& weight : data.weights.values()) weight += 1.5f;
    const auto train = [&](Device device, Path path) {
      Model model = sequential(shape.inputs, parse_layers(shape.layers));
      const History history =
          Trainer(model, CrossEntropy{}, SGD{.lr = 0.1, .momentum = 0.5},
                  {.device = device, .path = path, .clip_norm = 0.5})
              .fit(data, {.epochs = 2, .batch_size = shape.batch, .validation = data});
      Floats values = values_of(model);
      for (const Epoch& epoch : history.epochs) {
        values.push_back(static_cast<float>(epoch.train.loss));
        values.push_back(static_cast<float>(epoch.validation->loss));
      }
      return values;
    };
    EXPECT_THAT(train(Device::cuda(), Path::resident),
                Near(train(Device::reference(), Path::layered), 2e-6f))
        << shape.layers;
  }
}

TEST_F(CudaResident, SaysWhatItCannotTakeAndWhatItIsSlowAt) {
  using ::testing::ContainsRegex;
  EXPECT_THAT(assess("256,relu,10", 784, 32).obstacle,
              ContainsRegex("^its weights and optimizer state need 3980 KiB of shared memory"));
  EXPECT_THAT(assess("1", 1200, 32).obstacle, ContainsRegex("and activations need [0-9]+ KiB"));
  EXPECT_THAT(assess("1", 1, max_rows).obstacle, ContainsRegex("rows"));
  EXPECT_EQ(assess("16,relu,8,relu,1", 13, 404).gain, Fitness::Gain::always);
  EXPECT_EQ(assess("16,relu,8,relu,1", 13, 1'000'000).gain, Fitness::Gain::never);
  EXPECT_THAT(assess("16,relu,8,relu,1", 13, 1'000'000'000).obstacle,
              ContainsRegex("over a second"));
}

}  // namespace
}  // namespace lamina::testing
