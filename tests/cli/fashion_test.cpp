// The two Fashion-MNIST models of the tutorials must learn as they do in PyTorch.

#include <gmock/gmock.h>

#include "support/command.h"
#include "support/devices.h"

namespace lamina::testing {
namespace {

class Fashion : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!std::filesystem::exists(folder_)) GTEST_SKIP() << "dataset-fashion-mnist is not installed";
  }

  struct Result {
    double last_loss;
    double best_accuracy;  ///< It can drop by 8 points from one epoch to the next.
  };

  [[nodiscard]] Result fit(const std::string& options) const {
    const auto run =
        Workspace()
            .run("train " + folder_ + "train-images-idx3-ubyte.gz --labels " + folder_ +
                 "train-labels-idx1-ubyte.gz --validation-data " + folder_ +
                 "t10k-images-idx3-ubyte.gz --validation-labels " + folder_ +
                 "t10k-labels-idx1-ubyte.gz --initializer normal:0.01 --optimizer sgd --epochs 10 "
                 "--batch-size 256 --json --device " +
                 to_string(device()) + " " + options)
            .json();
    EXPECT_EQ(run["diagnosis"]["findings"], nlohmann::json::array());
    const auto& history = run["history"];
    Result result = {history.at(9)["loss"], 0};
    for (const auto& epoch : history)
      result.best_accuracy =
          std::max<double>(result.best_accuracy, epoch["validation"]["accuracy"]);
    return result;
  }

 private:
  std::string folder_ = "/usr/share/datasets/fashion-mnist/";
};

TEST_P(Fashion, OneHiddenLayer) {
  const std::string model = "--layers 256,relu,10 --lr 0.1";
  const auto [loss, accuracy] = fit(model);
  EXPECT_NEAR(loss, 0.385, 0.025);
  EXPECT_GE(accuracy, 0.83);
  if (has(device(), Precision::bf16)) {
    EXPECT_NEAR(fit(model + " --precision bf16").best_accuracy, accuracy, 0.01);
  }
}

TEST_P(Fashion, TwoHiddenLayersWithDropout) {
  const auto [loss, accuracy] =
      fit("--layers 256,relu,dropout:0.2,256,relu,dropout:0.5,10 --lr 0.5");
  EXPECT_NEAR(loss, 0.345, 0.035);
  EXPECT_GE(accuracy, 0.84);
}

LAMINA_TEST_ON(Fashion, fast_devices());

}  // namespace
}  // namespace lamina::testing
