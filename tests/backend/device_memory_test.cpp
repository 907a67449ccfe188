// Data that is already on the GPU, and data that does not fit there.

#include <gtest/gtest.h>

#include "backend/backends.h"
#include "backend/planned/planned_engine.h"
#include "graph/initialize.h"
#include "support/devices.h"
#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

std::unique_ptr<Executor> open_gpu() {
  return open_executor(Device::cuda(), Precision::fp32, {}).executor;
}

/// A GPU that claims to have little memory free.
class Cramped final : public Executor {
 public:
  explicit Cramped(Index free) : free_(free) {}

  Index free_bytes() override { return free_; }

  [[nodiscard]] const Capabilities& capabilities() const override { return gpu_->capabilities(); }
  [[nodiscard]] Target target(Precision precision) const override {
    return gpu_->target(precision);
  }
  std::shared_ptr<void> allocate(Index bytes) override { return gpu_->allocate(bytes); }
  void clear(void* to, Index bytes) override { gpu_->clear(to, bytes); }
  void write(void* to, const void* from, Index bytes) override { gpu_->write(to, from, bytes); }
  void read(void* to, const void* from, Index bytes) override { gpu_->read(to, from, bytes); }
  std::unique_ptr<Conveyor> conveyor(Index floats) override { return gpu_->conveyor(floats); }
  std::unique_ptr<Routine> compile(std::span<const Op> ops, Index repeats) override {
    return gpu_->compile(ops, repeats);
  }
  [[nodiscard]] Fitness assess(const FusedStep& op) const override { return gpu_->assess(op); }
  [[nodiscard]] Fitness assess(const FusedInference& op) const override { return gpu_->assess(op); }
  [[nodiscard]] Fitness assess(const Resident& model) const override { return gpu_->assess(model); }
  std::unique_ptr<Routine> lodge(std::span<const Resident> models) override {
    return gpu_->lodge(models);
  }
  double time(const std::function<void()>& queue) override { return gpu_->time(queue); }
  void fill_random(float* values, Index count) override { gpu_->fill_random(values, count); }
  Ceilings measure_ceilings(Precision precision) override {
    return gpu_->measure_ceilings(precision);
  }

 private:
  Index free_;
  std::unique_ptr<Executor> gpu_ = open_gpu();
};

using CudaMemory = OnCuda;

TEST_F(CudaMemory, StreamedDataGivesTheBitsOfResidentData) {
  Dataset data = largest_feature(1093, 21, 3);
  data.weights = filled(1093, 1, 2);
  DataView view = data;
  view.features.cols = 19;  // With a stride, as part of a wider table has.
  const Job job = {Graph(19, parse_layers("12,relu,dropout:0.2,3")), CrossEntropy{}, Adam{}};

  const auto train = [&](Index free_bytes, Memory expected) {
    PlannedEngine engine(job, std::make_unique<Cramped>(free_bytes));
    engine.set_weights(initial_weights(job.graph, {}));
    engine.set_rate({0.01}, 0);
    const HeldData held = engine.hold(view, 16);
    EXPECT_EQ(held.view.features.memory, expected);
    for (Index epoch = 0; epoch < 2; ++epoch)
      engine.train(held.view, {16, 69, 5, Shuffle(1093, 0, epoch)}, nullptr);
    return std::tuple(engine.take_totals().loss, engine.weights());
  };
  EXPECT_EQ(train(100'000, Memory::host), train(Index{1} << 30, Memory::device));
}

TEST_F(CudaMemory, ViewsOfDeviceMemoryGiveTheBitsOfHostData) {
  const Dataset data = largest_feature(50, 7, 3);
  const auto gpu = open_gpu();
  std::vector<std::shared_ptr<void>> blocks;
  const auto upload = [&](const Matrix& matrix) {
    const auto bytes = static_cast<Index>(matrix.values().size_bytes());
    float* start =
        static_cast<float*>(blocks.emplace_back(gpu->allocate(bytes + 4)).get()) + 1;  // Unaligned.
    gpu->write(start, matrix.data(), bytes);
    return MatrixView{start, matrix.rows(), matrix.cols(), matrix.cols(), Memory::device};
  };
  const auto train = [&](const DataView& rows, const Device& device) {
    Model model = sequential(7, {Linear{9}, Tanh{}, Linear{3}});
    Trainer trainer(model, CrossEntropy{}, SGD{0.1}, {device});
    trainer.step(rows.slice(3, 20));
    trainer.fit(rows, {.epochs = 2, .batch_size = 16});
    return std::tuple(values_of(model), trainer.evaluate(rows).loss,
                      values_of(Predictor(model, {device}).outputs(rows.features)));
  };
  const DataView on_gpu = {upload(data.features), upload(data.targets)};
  EXPECT_EQ(train(on_gpu, Device::automatic()), train(data, Device::cuda()));
  EXPECT_THAT([&] { train(on_gpu, Device::cpu()); },
              FailsWith(ErrorKind::invalid_argument, "device memory"));

  DataView not_on_gpu = data;
  not_on_gpu.features.memory = not_on_gpu.targets.memory = Memory::device;
  EXPECT_THAT([&] { train(not_on_gpu, Device::cuda()); },
              FailsWith(ErrorKind::invalid_argument, "no GPU can read it"));

  const DataView mislabelled = {on_gpu.features, upload(filled(50, 1, 3))};
  EXPECT_THAT([&] { train(mislabelled, Device::cuda()); },
              FailsWith(ErrorKind::invalid_argument, "50 labels", "0 to 2"));
}

TEST_F(CudaMemory, AFailedAllocationIsNamedAndTheNextOneWorks) {
  const auto gpu = open_gpu();
  EXPECT_THAT([&] { return gpu->allocate(Index{1} << 50); },
              FailsWith(ErrorKind::out_of_memory, "1125899906842624 bytes"));
  const auto block = gpu->allocate(4);
  float value = 3;
  gpu->write(block.get(), &value, sizeof value);
  value = 0;
  gpu->read(&value, block.get(), sizeof value);
  EXPECT_EQ(value, 3);
}

}  // namespace
}  // namespace lamina::testing
