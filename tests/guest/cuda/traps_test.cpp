// Ways in which a GPU library harms the program that it is in.

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <thread>

#include "guest/chores.h"
#include "guest/cuda/gpu_matrix.h"
#include "guest/cuda/spies.h"
#include "support/devices.h"
#include "support/expect_error.h"

namespace lamina::testing {
namespace {

using CudaGuest = OnCuda;

int count_gpus() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

int current_gpu() {
  int device = -1;
  expect_success(cudaGetDevice(&device));
  return device;
}

TEST_F(CudaGuest, AModelMayLiveUntilExit) {
  expect_in_new_process([] {
    // Made before the runtime starts, and so destroyed after it has shut down.
    static std::optional<Trainer> trainer;
    static Model model = small_model();
    trainer.emplace(model, CrossEntropy{}, Adam{}, TrainerOptions{Device::cuda()});
    trainer->step(largest_feature(20, 4, 3));
  });
}

TEST_F(CudaGuest, AThousandTrainersLeaveNothingBehind) {
  const Index blocks = spies().memory.live;
  const Index handles = spies().handles;
  for (int round = 0; round < 1000; ++round) {
    Model model = one_weight(1);
    Trainer(model, MSE{}, SGD{0.25}, {Device::cuda()}).step(Matrix{{1}}, Matrix{{0}});
    ASSERT_EQ(values_of(model), Floats{0.5});
    ASSERT_EQ(spies().memory.live, blocks);
    ASSERT_EQ(spies().handles, handles);
  }
}

TEST_F(CudaGuest, EachAllocationThatFailsIsReportedAndLeaksNothing) {
  const Index handles = spies().handles;
  for (const Path path : {Path::layered, Path::resident})
    fail_each_in_turn(spies().memory, [&] { return fit_once(Device::cuda(), path); });
  fail_each_in_turn(spies().memory, [] { return loop_once(Device::cuda()); });
  fail_each_in_turn(spies().memory, [] { return fit_several(Device::cuda()); });
  EXPECT_EQ(spies().handles, handles);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(CudaGuest, AModelOnAnotherGpuLeavesTheCallersCurrent) {
  if (count_gpus() < 2) GTEST_SKIP() << "there is only one GPU";
  const Floats want = loop_once(Device::cuda(0));
  const auto on_second = [&] {
    EXPECT_EQ(loop_once(Device::cuda(1)), want);
    EXPECT_EQ(current_gpu(), 0);
  };
  on_second();
  std::jthread(on_second).join();

  Model model = one_weight(1);
  Trainer trainer(model, MSE{}, SGD{0.25}, {Device::cuda(1)});
  const GpuMatrix on_first(Matrix{{1}});
  EXPECT_THAT([&] { trainer.step(on_first.span(), on_first.span()); },
              FailsWith(ErrorKind::invalid_argument, "on cuda:0", "on cuda:1"));
  std::jthread([&] { trainer.step(Matrix{{1}}, Matrix{{0}}); }).join();
  EXPECT_EQ(values_of(model), Floats{0.5});
  EXPECT_EQ(current_gpu(), 0);
}

TEST_F(CudaGuest, AModelOnAnotherGpuStartsNoContextOnTheFirst) {
  if (count_gpus() < 2) GTEST_SKIP() << "there is only one GPU";
  expect_in_new_process([] {
    void* mock = std::getenv("GPUSIM") != nullptr ? dlopen(LAMINA_MOCK_DRIVER, RTLD_NOW) : nullptr;
    loop_once(Device::cuda(1));
    fit_several(Device::cuda(1));
    EXPECT_EQ(current_gpu(), 0);
    EXPECT_EQ(spies().devices_set, 0) << "cudaSetDevice starts a context, and is remembered";
    if (mock == nullptr) return;
    EXPECT_EQ(reinterpret_cast<int (*)()>(dlsym(mock, "mock_driver_holds"))(), 0);
  });
}

TEST_F(CudaGuest, ThreadsTrainWhileAnotherAllocatesAndWaitsForTheDevice) {
  const std::jthread meddler([](const std::stop_token& stop) {
    // A wait for the whole device fails while any stream is being captured.
    for (; !stop.stop_requested(); usleep(1000)) {
      void* block = nullptr;
      expect_success(cudaMalloc(&block, 1 << 20));
      cudaDeviceSynchronize();
      cudaFree(block);
    }
  });
  expect_the_same_side_by_side(
      [] { return std::pair(fit_once(Device::cuda()), loop_once(Device::cuda())); });
}

TEST_F(CudaGuest, ASpoiledCaptureIsRetriedOrDoneWithout) {
  const Floats want = loop_once(Device::cuda());
  for (const int spoiled : {1, 1000}) {
    spies().captures_to_spoil = spoiled;
    EXPECT_EQ(loop_once(Device::cuda()), want);
    EXPECT_LT(spies().captures_to_spoil.exchange(0), spoiled);
  }
}

// Not a CudaGuest, whose setting up starts CUDA.
TEST(CudaFork, BeforeAnyUseLetsTheChildTrain) {
  expect_in_new_process([] {
    fit_once(test_cpu());
    EXPECT_TRUE(
        holds_in_child([] { return count_gpus() == 0 || !fit_once(Device::cuda()).empty(); }));
  });
  if (count_gpus() == 0) GTEST_SKIP() << "there is no GPU";
}

TEST_F(CudaGuest, AForkAfterUseLeavesTheChildItsCpuAndAnError) {
  const Floats on_cpu = fit_once(test_cpu());
  const Dataset data = largest_feature(20, 4, 3);
  Model model = small_model();
  Trainer trainer(model, CrossEntropy{}, Adam{}, {Device::cuda()});
  trainer.step(data);
  EXPECT_TRUE(holds_in_child([&] {
    return fit_once(test_cpu()) == on_cpu &&
           ::testing::Value([] { fit_once(Device::cuda()); },
                            FailsWith(ErrorKind::device, "forked")) &&
           ::testing::Value([&] { trainer.step(data); }, FailsWith(ErrorKind::device));
  }));
  trainer.step(data);
  EXPECT_GT(trainer.take_metrics().loss, 0);
}

TEST_F(CudaGuest, ACardThatTheBuildHasNoCodeForIsNamed) {
  const std::string card = devices().back().hardware;
  spies().has_no_code = true;
  EXPECT_THAT([] { fit_once(Device::cuda(count_gpus() - 1)); },
              FailsWith(ErrorKind::device, card, "-DCMAKE_CUDA_ARCHITECTURES="));
  spies().has_no_code = false;
}

TEST_F(CudaGuest, AFailedLaunchNeverPassesAsZeros) {
  const Predictor predictor(one_weight(3), {Device::cuda()});
  spies().fails_launches = true;
  EXPECT_THAT([&] { predictor.outputs(Matrix{{1}}); }, FailsWith(ErrorKind::device, "could not"));
  spies().fails_launches = false;
  EXPECT_EQ(values_of(predictor.outputs(Matrix{{1}})), Floats{3});
}

}  // namespace
}  // namespace lamina::testing
