// Loops on the caller's device memory and stream.

#include "guest/chores.h"
#include "guest/cuda/gpu_matrix.h"
#include "guest/cuda/spies.h"
#include "support/command.h"
#include "support/devices.h"

namespace lamina::testing {
namespace {

class CudaStream : public OnCuda {
 protected:
  void SetUp() override {
    OnCuda::SetUp();
    if (!IsSkipped()) expect_success(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  }

  void TearDown() override {
    if (stream != nullptr) expect_success(cudaStreamDestroy(stream));
  }

  cudaStream_t stream = nullptr;
};

/// What each call of a loop reads or writes, in the order of `Place`.
enum Place { features, targets, outputs, predicted, probabilities, slopes, saliency, weight };

std::vector<Matrix> starting_values() {
  constexpr Index rows = 19;
  return {noise(rows, 4),  noise(rows, 3, 2), Matrix(rows, 3), Matrix(rows, 3),
          Matrix(rows, 3), Matrix(rows, 4),   Matrix(rows, 4), noise(8, 4)};
}

void take_every_call(Trainer& trainer, const Predictor& predictor,
                     const std::vector<MatrixSpan>& at) {
  trainer.write_tensor("0.weight", at[weight]);
  trainer.step(at[features], at[targets]);
  trainer.forward(at[features], at[outputs]);
  trainer.predict(at[features], at[predicted]);
  trainer.backward(at[targets], at[slopes]);
  trainer.accumulate({at[features], at[targets]}, 0.5);
  trainer.update();
  trainer.set_learning_rate(0.001);
  trainer.read_tensor("0.weight", at[weight]);
  predictor.probabilities(at[features], at[probabilities]);
  predictor.input_gradient(at[features], at[targets], at[saliency]);
}

TEST_F(CudaStream, ALoopOnDeviceMemoryOnlyQueuesWorkAndGivesTheBitsOfOneOnHostMemory) {
  for (const Precision precision : precisions_of(Device::cuda())) {
    SCOPED_TRACE(name(precision));
    const Device device = Device::cuda(0, stream);
    const Predictor predictor(small_model(), {device, precision, Path::automatic, CrossEntropy{}});
    Model on_host = small_model();
    Model on_gpu = small_model();
    Trainer host_trainer(on_host, MSE{}, Adam{0.01}, {device, precision});
    Trainer gpu_trainer(on_gpu, MSE{}, Adam{0.01}, {device, precision});

    // Each round has memory of its own, with or without gaps. Planning takes the first two, since
    // a call that needs more room has the others planned again.
    for (Index round = 0; round < 4; ++round) {
      std::vector<Matrix> want = starting_values();
      std::vector<GpuMatrix> got;
      std::vector<MatrixSpan> spans;
      spans.reserve(want.size());
      for (const Matrix& matrix : want) spans.push_back(got.emplace_back(matrix, round % 2).span());
      take_every_call(host_trainer, predictor, {want.begin(), want.end()});

      const auto counts = [] {
        return std::array<Index, 4>{spies().waits, spies().copies, spies().memory.until_failure,
                                    spies().handles};
      };
      const auto before = counts();
      take_every_call(gpu_trainer, predictor, spans);
      if (round > 1) {
        EXPECT_EQ(counts(), before) << "waits, copies, allocations and handles";
      }
      for (std::size_t place = 0; place < want.size(); ++place)
        EXPECT_EQ(got[place].read(stream), values_of(want[place])) << round << ", " << place;
    }
    EXPECT_EQ(values_of(on_gpu), values_of(on_host));
  }
}

TEST_F(CudaStream, AResultInDeviceMemoryPlacesAnAutomaticDevice) {
  GpuMatrix result(Matrix(2, 1));
  const Predictor predictor(one_weight(3), {{.stream = stream}});
  predictor.outputs(column_of({1, 2}), result.span());
  EXPECT_EQ(result.read(stream), (Floats{3, 6}));
}

TEST_F(CudaStream, TheExamplesStepsNeverCopyWaitOrAllocate) {
  if (std::getenv("GPUSIM") == nullptr) GTEST_SKIP() << "not under the simulator";
  const Workspace folder;
  const auto counts = [&](const char* steps) {
    const Finished run = folder.run_program("example_own_kernels", steps, "GPUSIM_REPORT=r.json");
    EXPECT_EQ(run.err, "");
    return nlohmann::json::parse(read_file(folder / "r.json"))["host"];
  };
  const auto few = counts("4");
  const auto more = counts("8");
  for (const char* key : {"device_allocations", "host_allocations", "host_syncs", "stream_copies",
                          "h2d_bytes", "d2h_bytes", "d2d_bytes"}) {
    EXPECT_EQ(more.at(key), few.at(key)) << key;
  }
  EXPECT_EQ(more["graph_launches"].get<int>() - few["graph_launches"].get<int>(), 3 * 4);
  EXPECT_EQ(more["leaked_bytes"], 0);
}

}  // namespace
}  // namespace lamina::testing
