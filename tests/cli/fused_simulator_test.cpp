// The fused kernels under a GPU simulator: exact counts, and each card's share of shared memory.
// These tests run where the launcher sets GPUSIM.

#include <gmock/gmock.h>

#include <map>

#include "support/command.h"
#include "support/devices.h"

namespace lamina::testing {
namespace {

class CudaFusedSimulator : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (std::getenv("GPUSIM") == nullptr) GTEST_SKIP() << "not under the simulator";
  }

  /// Two multiprocessors, so that blocks take several slabs of the greatest height.
  [[nodiscard]] Finished run(const std::string& arguments,
                             const std::string& variables = "") const {
    return folder.run(
        arguments + " --json",
        variables + " GPUSIM_SMS=2 GPUSIM_REPORT=report.json GPUSIM_DEVICE=" + GetParam());
  }

  [[nodiscard]] nlohmann::json report() const {
    return nlohmann::json::parse(read_file(folder / "report.json"));
  }

  /// The counts for an epoch of 64 wide with 4 hidden layers.
  [[nodiscard]] nlohmann::json counts(Index batch, Index steps, const std::string& options) const {
    folder.put({noise(batch * steps, 64), noise(batch * steps, 16)});
    const Finished fit =
        run("train x.npy --labels y.npy --layers 64,relu,64,relu,64,relu,64,relu,16 --loss mse "
            "--device cuda --epochs 1 --validation 0 --scale none --batch-size " +
            std::to_string(batch) + " " + options);
    EXPECT_EQ(fit.status, 0) << fit.err;
    return report();
  }

  /// Over the kernels of a step.
  static double total(const nlohmann::json& counts, const char* key) {
    double sum = 0;
    for (const auto& kernel : counts["kernels"]) {
      const std::string name = kernel["name"];
      if (name.contains("fused_step") || name.contains("fused_update"))
        sum += kernel[key].get<double>();
    }
    return sum;
  }

  Workspace folder;
};

TEST_P(CudaFusedSimulator, AStepIsTwoKernels) {
  for (const char* options :
       {"--precision bf16", "--precision fp16", "--precision fp16 --clip-norm 1"}) {
    const auto nodes = [&](Index steps) {
      return counts(16, steps, options)["host"]["graph_nodes_run"].get<int>();
    };
    EXPECT_EQ(nodes(2) - nodes(1), 2) << options;
  }
}

TEST_P(CudaFusedSimulator, ARowCostsItsOwnBytesAndLittleElse) {
  const auto few = counts(256, 2, "--precision bf16");
  const auto more = counts(512, 2, "--precision bf16");
  const auto per_row = [&](const char* key) { return (total(more, key) - total(few, key)) / 512; };
  const double sectors = per_row("global_load_sectors") + per_row("global_store_sectors");
  EXPECT_GT(sectors, 0);
  EXPECT_LE(32 * sectors, 1.25 * (64 + 16) * sizeof(float));
  EXPECT_LT(total(more, "shared_wavefronts"), 1.1 * total(more, "shared_ideal_wavefronts"));
  for (const auto& kernel : more["kernels"]) EXPECT_EQ(kernel["local_bytes"], 0) << kernel["name"];

  // A little above what each card takes, so that a change for the worse shows. Less shared memory
  // means lower slabs and smaller patches.
  const std::map<std::string, std::pair<double, double>> ceilings = {
      {"h100", {8.5, 3}}, {"a100", {12, 3.6}}, {"rtx4090", {17, 4.3}}};
  const auto [instructions, wavefronts] = ceilings.at(GetParam());
  const double mmas = per_row("tensor_flops") / (2 * 16 * 8 * 16);
  EXPECT_LT(per_row("warp_instructions") / mmas, instructions);
  EXPECT_LT(per_row("shared_wavefronts") / mmas, wavefronts);
}

// The loss is a mean over many rows, so it is off by less than one rounding.
TEST_P(CudaFusedSimulator, EitherOrderOfWarpsGivesTheReferencesLosses) {
  folder.put(largest_feature(600, 30, 20));
  const std::string fit =
      "train x.npy --labels y.npy --layers 128,gelu,dropout:0.2,128,relu,50,tanh,20 --epochs 1 "
      "--optimizer sgd --lr 0.5 --batch-size 300 ";
  const std::string fused = "--device cuda --precision fp16 --path fused";
  const auto want = run(fit + "--device reference").json()["history"][0];
  const auto got = run(fit + fused).json()["history"][0];
  const auto reversed = run(fit + fused, "GPUSIM_ORDER=reverse").json()["history"][0];
  for (const char* loss : {"/loss", "/validation/loss"}) {
    const nlohmann::json::json_pointer at(loss);
    EXPECT_NEAR(got[at], want[at], 0x1p-11 * want[at].get<double>());
    EXPECT_EQ(got[at], reversed[at]);
  }
}

INSTANTIATE_TEST_SUITE_P(On, CudaFusedSimulator, ::testing::Values("h100", "a100", "rtx4090"),
                         [](const auto& card) { return card.param; });

}  // namespace
}  // namespace lamina::testing
