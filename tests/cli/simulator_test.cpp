// What only a GPU simulator can show: exact counts, other cards, other orders and failures on
// demand. These tests run where the launcher sets GPUSIM.

#include <gmock/gmock.h>

#include "support/command.h"
#include "support/devices.h"

namespace lamina::testing {
namespace {

class CudaSimulator : public OnCuda {
 protected:
  void SetUp() override {
    if (std::getenv("GPUSIM") == nullptr) GTEST_SKIP() << "not under the simulator";
    OnCuda::SetUp();
  }

  [[nodiscard]] Finished fit(const std::string& options, const std::string& variables = "") const {
    return folder.run(
        "train x.npy --labels y.npy --optimizer sgd --lr 0.1 --scale none --path layered --json " +
            options,
        variables);
  }

  /// The simulator's counts for one epoch of 784-256-10.
  [[nodiscard]] nlohmann::json counts(Index batches, const std::string& variables = "") const {
    folder.put(largest_feature(256 * batches, 784, 10));
    EXPECT_EQ(fit("--device cuda --layers 256,relu,10 --validation 0 --epochs 1",
                  variables + " GPUSIM_REPORT=report.json")
                  .status,
              0);
    return nlohmann::json::parse(read_file(folder / "report.json"));
  }

  Workspace folder;
};

// No product is small for a card of one multiprocessor, so there cuBLAS takes them.
TEST_F(CudaSimulator, EveryCardAndOrderGivesTheReferencesLosses) {
  folder.put(largest_feature(700, 100, 10));
  const std::string options =
      "--layers 64,relu,dropout:0.2,64,relu,64,tanh,dropout:0.5,10 --epochs 2 --device ";
  const auto want = fit(options + "reference").json()["history"];
  for (const char* variables :
       {"", "GPUSIM_SMS=1 GPUSIM_LT=none", "GPUSIM_SMS=1 GPUSIM_LT=refuse", "GPUSIM_ORDER=reverse",
        "GPUSIM_DEVICE=a100", "GPUSIM_DEVICE=rtx4090 GPUSIM_SMS=1",
        "GPUSIM_SMS=1 GPUSIM_STREAM_ORDER=oldest-stream",
        "GPUSIM_SMS=1 GPUSIM_STREAM_ORDER=newest-stream"}) {
    const auto got = fit(options + "cuda", variables).json()["history"];
    for (int epoch = 0; epoch < 2; ++epoch) {
      EXPECT_NEAR(got[epoch]["loss"], want[epoch]["loss"], 1e-5) << variables;
      EXPECT_NEAR(got[epoch]["validation"]["loss"], want[epoch]["validation"]["loss"], 1e-5)
          << variables;
    }
  }
}

TEST_F(CudaSimulator, AStepIsOneGraphOfFewNodesWithNoHostWork) {
  for (const auto& [variables, nodes] : {std::pair("", 6), std::pair("GPUSIM_SMS=1", 9),
                                         std::pair("GPUSIM_SMS=1 GPUSIM_LT=none", 10)}) {
    const auto few = counts(3, variables)["host"];
    const auto more = counts(7, variables)["host"];
    const auto per_step = [&](const char* key) {
      return (more[key].get<double>() - few[key].get<double>()) / 4;
    };
    EXPECT_EQ(per_step("graph_nodes_run"), nodes);
    EXPECT_EQ(per_step("graph_launches"), 1);
    for (const char* key : {"device_allocations", "host_allocations", "host_syncs", "stream_copies",
                            "stream_launches"}) {
      EXPECT_EQ(per_step(key), 0) << key;
    }
    EXPECT_EQ(per_step("d2h_bytes"), 256 * 10 * 4) << "only the outputs, for the final scores";
    EXPECT_EQ(more["leaked_bytes"], 0);
  }
}

TEST_F(CudaSimulator, DeepProductsNormsAndResidualsTakeFewKernelsAndNeverStartCublas) {
  folder.put(largest_feature(8, 2001, 5));
  const auto run = [&](const std::string& device, int epochs) {
    const std::string layers =
        "33,tanh,300,layernorm,gelu,dropout:0.2,300,batchnorm,silu,residual:3,out";
    return fit("--layers " + layers + " --validation 0 --batch-size 8 --device " + device +
                   " --epochs " + std::to_string(epochs),
               "GPUSIM_REPORT=report.json")
        .json()["history"];
  };
  const auto host = [&] {
    return nlohmann::json::parse(read_file(folder / "report.json"))["host"];
  };
  const auto want = run("reference", 2);
  const auto expect_last_loss = [&](int epochs) {
    const double loss = want[epochs - 1]["loss"];
    EXPECT_NEAR(run("cuda", epochs)[epochs - 1]["loss"], loss, 1e-5 * loss);
  };
  expect_last_loss(1);
  const int nodes_before = host()["graph_nodes_run"];
  expect_last_loss(2);
  // The gather, 7 products, the weight gradients, 3 for LayerNorm, 4 for BatchNorm and the update.
  EXPECT_EQ(host()["graph_nodes_run"], nodes_before + 17);
  EXPECT_LT(host()["peak_device_bytes"], 32 << 20) << "one of cuBLAS's workspaces";
}

TEST_F(CudaSimulator, AStepsKernelsAreCoalescedAndUseNoLocalMemory) {
  auto kernels = counts(2)["kernels"];
  const auto beside_cublas = counts(2, "GPUSIM_SMS=1 GPUSIM_LT=none")["kernels"];
  kernels.insert(kernels.end(), beside_cublas.begin(), beside_cublas.end());
  int checked = 0;
  for (const auto& kernel : kernels) {
    const std::string name = kernel["name"];
    const auto has = [&](const char* part) { return name.contains(part); };
    if (!has("lamina") || has("write_bytes") || has("emit")) continue;
    EXPECT_GE(kernel["coalescing"], 0.95) << name;
    EXPECT_EQ(kernel["local_bytes"], 0) << name;
    ++checked;
  }
  EXPECT_GE(checked, 11);
}

TEST_F(CudaSimulator, EachAllocationOrLaunchThatFailsIsReported) {
  folder.put(largest_feature(40, 4, 3));
  const std::string options = "--device cuda --layers 8,relu,out --epochs 1 --out m";
  for (const auto& [variable, cause] : {std::pair("GPUSIM_FAIL_ALLOC=", "out of memory"),
                                        std::pair("GPUSIM_FAIL_LAUNCH=", "could not")}) {
    int failures = 0;
    for (; failures < 100; ++failures) {
      const Finished run = fit(options, variable + std::to_string(failures + 1));
      if (run.status == 0) break;
      EXPECT_THAT(run, IsRefused(cause));
      EXPECT_FALSE(std::filesystem::exists(folder / "m"));
    }
    EXPECT_GT(failures, 10);
    EXPECT_TRUE(std::filesystem::remove(folder / "m"));
  }
  EXPECT_THAT(fit(options, "GPUSIM_DEVICES=0"), IsRefused("no GPU"));
}

TEST_F(CudaSimulator, DataLargerThanTheCardGivesTheSameModel) {
  folder.put(largest_feature(3000, 1000, 3));  // 12 MB, of which the card will have room for half.
  const std::string options =
      "--device cuda --layers 4,relu,out --epochs 1 --batch-size 64 --validation 0 --out ";
  EXPECT_EQ(fit(options + "resident", "GPUSIM_DEVICE=a100").status, 0);
  const Finished streamed = fit(options + "streamed", "GPUSIM_DEVICE=a100 GPUSIM_MEMORY=18M");
  EXPECT_EQ(streamed.status, 0) << streamed.err;
  EXPECT_EQ(read_file(folder / "streamed"), read_file(folder / "resident"));
}

}  // namespace
}  // namespace lamina::testing
