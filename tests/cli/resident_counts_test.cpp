// The resident kernel's exact counts. These tests run where the launcher sets GPUSIM.

#include <gmock/gmock.h>

#include "support/command.h"
#include "support/devices.h"

namespace lamina::testing {
namespace {

class CudaResidentCounts : public OnCuda {
 protected:
  void SetUp() override {
    if (std::getenv("GPUSIM") == nullptr) GTEST_SKIP() << "not under the simulator";
    OnCuda::SetUp();
  }

  /// The report's one row for the kernel, which must waste no access to memory.
  [[nodiscard]] nlohmann::json counts() const {
    nlohmann::json found;
    const auto report = nlohmann::json::parse(read_file(folder / "report.json"));
    for (const auto& kernel : report["kernels"]) {
      if (!kernel["name"].get<std::string>().contains("train_residents")) continue;
      EXPECT_TRUE(std::exchange(found, kernel).is_null());
    }
    EXPECT_EQ(found["launches"], 1);
    EXPECT_EQ(found["local_bytes"], 0);
    EXPECT_LT(found["bank_conflict_ratio"], 1.2);
    return found;
  }

  Workspace folder;
};

// The next test runs this in a process of its own, since a report is written at exit.
TEST_F(CudaResidentCounts, DISABLED_TrainsTheBostonModels) {
  const std::array<Activation, 3> activations = {ReLU{}, Sigmoid{}, Tanh{}};
  std::vector<Candidate> candidates;
  for (std::size_t i = 0; i < 27; ++i) {
    const Model model =
        sequential(13, {Linear{16}, activations.at(i / 9), Linear{8}, activations.at(i / 3 % 3),
                        Linear{1}, activations.at(i % 3)});
    candidates.push_back({model, MSE{}, Adam{0.01}, {.epochs = 100, .batch_size = 404}});
  }
  const Dataset data = largest_feature(404, 13, 2);
  for (const FitResult& result : fit_all(candidates, data, {Device::cuda()}))
    EXPECT_EQ(result.history.steps, 100);
}

TEST_F(CudaResidentCounts, TwentySevenModelsTrainInOneLaunch) {
  // Checking for races would take five times as long, and the next test does it for this shape.
  const std::string command =
      "GPUSIM_RACES=0 GPUSIM_REPORT='" + (folder / "report.json").string() + "' '" +
      std::filesystem::read_symlink("/proc/self/exe").string() +
      "' --gtest_also_run_disabled_tests --gtest_filter='*TrainsTheBostonModels' >/dev/null";
  ASSERT_EQ(std::system(command.c_str()), 0);
  // The data, and much less than the 1,476 bytes of weights for each step.
  const auto kernel = counts();
  EXPECT_LT(kernel["global_load_bytes"], 27 * (404 * 14 * 4 + 100 * 150));
  EXPECT_LT(kernel["global_store_bytes"], 27 * 100 * 200);
}

TEST_F(CudaResidentCounts, AStepIsShortAndMovesOnlyItsRowsAndItsRecord) {
  struct Workload {
    std::string options;
    Index inputs, rows, batch;
    double most_instructions, most_barriers;
  };
  for (const Workload& job : {
           Workload{"6,sigmoid,2,sigmoid,1 --loss mse --optimizer adam", 2, 600, 600, 2400, 2},
           Workload{"10,relu,10,relu,1 --loss bce --optimizer sgd", 2, 800, 800, 2900, 7},
           Workload{"4,tanh,4,tanh,1 --loss mse --optimizer sgd", 2, 700, 10, 1750, 2.6},
           Workload{"16,tanh,8,tanh,1,tanh --loss mse --optimizer adam", 13, 404, 404, 4000, 2},
       }) {
    SCOPED_TRACE(job.options);
    folder.put(largest_feature(job.rows, job.inputs, 2));
    const auto counts_of = [&](int epochs) {
      const Finished run = folder.run(
          "train x.npy --labels y.npy --device cuda --scale none --validation 0 --layers " +
              job.options + " --batch-size " + std::to_string(job.batch) + " --epochs " +
              std::to_string(epochs),
          "GPUSIM_REPORT=report.json");
      EXPECT_EQ(run.status, 0) << run.err;
      return counts();
    };
    const auto few = counts_of(1);
    const auto more = counts_of(3);
    const auto per_epoch = [&](const char* key) {
      return (more[key].get<double>() - few[key].get<double>()) / 2;
    };
    const auto steps = static_cast<double>(job.rows) / static_cast<double>(job.batch);
    EXPECT_LE(per_epoch("longest_warp_instructions") / steps, job.most_instructions);
    EXPECT_LE(per_epoch("barriers") / steps, job.most_barriers);
    EXPECT_EQ(per_epoch("global_store_bytes"), 88);
    EXPECT_LE(per_epoch("global_load_bytes"),
              steps == 1 ? 0 : 1.2 * job.rows * (job.inputs + 1) * 4);
  }
}

}  // namespace
}  // namespace lamina::testing
