#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include "support/command.h"
#include "support/devices.h"

namespace lamina::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

const char* const train = "train x.npy --labels y.npy ";

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

class Commands : public OnDevice {
 protected:
  [[nodiscard]] Finished run(const std::string& arguments) const {
    return folder.run(arguments + " --device " + to_string(device()));
  }

  Workspace folder;
};

TEST_P(Commands, HoldsOutRowsWhoseTargetsAreChances) {
  Dataset data = largest_feature(200, 2, 2);
  for (Index row = 0; row < 200; ++row)
    data.targets(row, 0) = 1 / (1 + std::exp(-4 * data.features(row, 0)));
  folder.put(data);
  const auto result =
      run(train + std::string("--layers 1 --loss bce --lr 0.1 --epochs 20 --json")).json();
  EXPECT_LT(result["validation"]["loss"], 0.6);
}

TEST_P(Commands, TrainEvalAndPredictAgreeOnClasses) {
  const Dataset data = largest_feature(400, 5, 3);
  folder.put(data);
  const auto result =
      run(train +
          std::string("--layers 16,relu,out --lr 0.03 --epochs 8 --batch-size 32 --test x.npy "
                      "--test-labels y.npy --out m.safetensors --json"))
          .json();
  EXPECT_EQ(result["device"], to_string(device()));
  EXPECT_EQ(result["path"], device().kind == Device::Kind::reference ? "layered" : "resident");
  EXPECT_EQ(result["steps"], 8 * 12);
  EXPECT_GT(result["train_seconds"], 0);
  EXPECT_GT(result["train"]["accuracy"], 0.9);
  const auto kept = result["history"][result["kept_epoch"].get<int>() - 1];
  EXPECT_FLOAT_EQ(result["validation"]["loss"], kept["validation"]["loss"]);  // Models are float32.
  EXPECT_EQ(run("eval m.safetensors x.npy --labels y.npy --json").json(), result["test"]);

  const std::vector<std::string> lines = lines_of(run("predict m.safetensors x.npy").out);
  ASSERT_EQ(lines.size(), 401);
  EXPECT_EQ(lines[0], "prediction");
  int right = 0;
  for (Index row = 0; row < 400; ++row)
    right += std::stof(lines[row + 1]) == data.targets(row, 0) ? 1 : 0;
  EXPECT_EQ(right / 400.0, result["test"]["accuracy"]);

  EXPECT_EQ(run("predict m.safetensors x.npy --proba --out p.csv").out, "");
  EXPECT_THAT(read_file(folder / "p.csv"),
              StartsWith("probability_0,probability_1,probability_2\n"));
}

TEST_P(Commands, RegressionAnswersInTheTargetsUnits) {
  Dataset data = {noise(200, 2), Matrix(200, 1)};
  for (Index row = 0; row < 200; ++row) {
    data.targets(row, 0) = 5000 + 300 * data.features(row, 0);
    data.features(row, 0) = 1e6f + 1e4f * data.features(row, 0);
  }
  folder.put(data);
  const auto result =
      run(train + std::string("--layers out --optimizer sgd --lr 0.3 --epochs 25 --out m --json"))
          .json();
  EXPECT_GT(result["validation"]["r2"], 0.9999);
  EXPECT_LT(result["validation"]["mse"], 1);
  EXPECT_NEAR(std::stof(lines_of(run("predict m x.npy").out).at(1)), data.targets(0, 0), 1);

  const auto carried_on =
      run(train + std::string("--layers out --init m --lr 0 --epochs 1 --json")).json();
  EXPECT_EQ(carried_on["train"], result["train"]) << "starting weights bring their scaling";
}

TEST_P(Commands, OneSeedWritesTheSameBytesWhateverTheTargetsShape) {
  const Dataset data = largest_feature(1500, 8, 2);
  folder.put(data);
  const std::string command =
      train + std::string("--layers 16,relu,dropout:0.3,1 --batch-size 1024 --epochs 2 --out ");
  EXPECT_THAT(run(command + "a").err, HasSubstr("bce loss"));
  write_file(folder / "y.npy", npy_bytes<float>({1500}, values_of(data.targets)));
  EXPECT_EQ(run(command + "b").status, 0);
  EXPECT_EQ(run(command + "c --seed 1").status, 0);
  EXPECT_EQ(read_file(folder / "a"), read_file(folder / "b"));
  EXPECT_NE(read_file(folder / "a"), read_file(folder / "c"));
}

TEST_P(Commands, ARunThatDivergesLeavesTheOldModel) {
  folder.put({noise(50, 3), noise(50, 1)});
  write_file(folder / "m", "the old model");
  EXPECT_THAT(run(train + std::string("--optimizer sgd --lr 1e6 --out m --json")),
              IsRefused("diverged in epoch", "learning rate"));
  EXPECT_EQ(read_file(folder / "m"), "the old model");
}

LAMINA_TEST_ON(Commands, all_devices());

using Bench = Commands;

TEST_P(Bench, TimesEachPartBesideTheCeilings) {
  const auto report =
      run("bench --layers 8,relu,4 --inputs 6 --batch-size 16 --seconds 0.001 --json").json();
  EXPECT_GT(report["ceilings"]["flops_per_second"], 0);
  EXPECT_GT(report["ceilings"]["bytes_per_second"], 0);
  EXPECT_EQ(report["training_step"]["flops"], 2 * 16 * (2 * 6 * 8 + 3 * 8 * 4));
  EXPECT_EQ(report["handicap"].is_null(), report["hardware"] != "emulated GPU")
      << report["handicap"];
  EXPECT_EQ(report["parts"].size(), 10);
  for (const auto& part : report["parts"]) EXPECT_GT(part["seconds"], 0) << part;
}

LAMINA_TEST_ON(Bench, fast_devices());

class CommandLine : public ::testing::Test {
 protected:
  CommandLine() { folder.put(largest_feature(40, 4, 3)); }

  void expect_refused(const std::string& options, const std::string& cause) const {
    const Finished run = folder.run(train + options + " --out m");
    EXPECT_THAT(run, IsRefused(cause)) << options;
    EXPECT_EQ(lines_of(run.err).size(), 1) << "it must come before any training";
    EXPECT_FALSE(std::filesystem::exists(folder / "m"));
  }

  Workspace folder;
};

TEST_F(CommandLine, RefusesBadOptions) {
  expect_refused("--learning-rat 0.1", "--learning-rat");
  expect_refused("--lr 1e-3x", "'1e-3x' is not a number");
  expect_refused("--epochs -1", "--epochs");
  expect_refused("--seed -1", "--seed");
  expect_refused("--batch-size 0", "--batch-size");
  expect_refused("--validation 1", "--validation");
  expect_refused("--layers 8,dropout:1.5,out", "from 0 to 1");
  expect_refused("--layers 8,batchnorm,out --batch-size 1", "one row");
  expect_refused("--layers 1 --loss cross_entropy", "an output for each class");
  expect_refused("--optimizer adam --momentum 0.9", "--momentum does not apply to adam");
  expect_refused("--huber-delta 2", "--huber-delta does not apply to cross_entropy");
  expect_refused("--schedule cosine:0:1", "takes no setting '1'");
  expect_refused("--loss mse --task classification", "not for --task");
  expect_refused("--device tpu", "unknown device 'tpu'");
  expect_refused("--device cuda:99", "no GPU");
  expect_refused("--device cpu --precision fp16", "has no fp16");
  expect_refused("--test x.npy", "--test-labels");
  EXPECT_THAT(folder.run(train + std::string("--out missing/m")), IsRefused("no folder missing"));
  EXPECT_THAT(folder.run(""), IsRefused("name a command"));
}

TEST_F(CommandLine, RefusesBadFiles) {
  expect_refused("--layers 8,relu,2", "has label 2, but the model has 2 outputs");
  folder.put("wide.npy", noise(40, 5));
  expect_refused("--test wide.npy --test-labels y.npy",
                 "takes 4 features, but wide.npy with y.npy has 5");
  folder.put("new_class.npy", filled(40, 1, 3));
  expect_refused("--test x.npy --test-labels new_class.npy", "has label 3");
  expect_refused("--init x.npy", "x.npy");
  folder.put("y.npy", Matrix(39, 1));
  expect_refused("", "40 rows of features, but 39 of targets");
  const std::string whole = read_file(folder / "x.npy");
  write_file(folder / "x.npy", whole.substr(0, whole.size() - 1));
  expect_refused("", "x.npy");
}

#ifndef __SANITIZE_ADDRESS__  // It reserves more address space than this allows.
TEST_F(CommandLine, NamesAFailedAllocation) {
  for (const char* layers : {"20000,20000,out", "8000,8000,out"}) {
    EXPECT_THAT(
        folder.run(train + std::string("--device cpu --epochs 1 --out m --layers ") + layers,
                   "ulimit -v 1000000 &&"),
        IsRefused("out of host memory"));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "m"));
}
#endif

TEST_F(CommandLine, SaysWhyItChoseTheCpu) {
  const Finished run = folder.run(train + std::string("--epochs 1"));
  EXPECT_THAT(run.err, HasSubstr("device   cpu ("));
  EXPECT_THAT(run.err, ::testing::ContainsRegex("no GPU|too small"));
}

TEST_F(CommandLine, GuessesTheLossFromTheTargets) {
  const auto loss_for = [&](const Matrix& targets, const std::string& options = "") {
    folder.put("y.npy", targets);
    EXPECT_EQ(folder.run(train + options + " --epochs 1 --out m").status, 0);
    return folder.run("info m --json").json()["loss"];
  };
  const Matrix labels = largest_feature(40, 4, 4).targets;
  EXPECT_EQ(loss_for(labels), "cross_entropy");
  EXPECT_EQ(loss_for(labels, "--task regression"), "mse");
  EXPECT_EQ(loss_for(labels, "--layers 8,relu,1"), "mse");
  EXPECT_EQ(loss_for(noise(40, 1)), "mse");
  EXPECT_EQ(loss_for(noise(40, 2)), "mse");
  EXPECT_EQ(loss_for(filled(40, 2, 1)), "bce");
  EXPECT_EQ(loss_for(filled(40, 1, 900)), "mse");
  EXPECT_EQ(loss_for(filled(40, 1, -2)), "mse");
}

TEST_F(CommandLine, TakesOneHotRowsAsClasses) {
  const Matrix labels = largest_feature(40, 4, 3).targets;
  Matrix one_hot(40, 3);
  for (Index row = 0; row < 40; ++row) one_hot(row, static_cast<Index>(labels(row, 0))) = 1;
  folder.put("one_hot.npy", one_hot);
  const auto result =
      folder.run("train x.npy --labels one_hot.npy --epochs 2 --validation 0 --out m --json")
          .json();
  EXPECT_EQ(result["train"],
            folder.run(train + std::string("--epochs 2 --validation 0 --json")).json()["train"]);
  EXPECT_EQ(result["train"], folder.run("eval m x.npy --labels one_hot.npy --json").json());
}

TEST_F(CommandLine, ReadsTheSameBytesAlikeFromIdxAndNpy) {
  std::vector<std::uint8_t> bytes(160);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::uint8_t>(i * 37);
  write_file(folder / "a", idx_bytes<std::uint8_t>({40, 4}, bytes));
  write_file(folder / "b", npy_bytes<std::uint8_t>({40, 4}, bytes));
  for (const std::string files : {"a --test b", "b --test a"}) {
    const auto result =
        folder
            .run("train " + files +
                 " --labels y.npy --test-labels y.npy --epochs 2 --validation 0 --out m --json")
            .json();
    EXPECT_EQ(result["test"], result["train"]);
    EXPECT_EQ(folder.run("predict m a --proba").out, folder.run("predict m b --proba").out);
  }
}

TEST_F(CommandLine, LeavesRowsOfWeightZeroOutOfTheScaling) {
  Dataset data = {noise(40, 1), noise(40, 1), filled(40, 1, 1)};
  data.targets(0, 0) = -1e9f;
  data.weights(0, 0) = 0;
  folder.put(data);
  folder.put("w.npy", data.weights);
  const std::string options =
      "--row-weights w.npy --layers out --optimizer sgd --lr 0.3 --validation 0 --json";
  EXPECT_GT(folder.run(train + options).json()["train"]["r2"], 0.9999);
}

TEST_F(CommandLine, NeverWritesOverItsInputs) {
  const std::string before = read_file(folder / "x.npy");
  EXPECT_THAT(folder.run(train + std::string("--out ./x.npy")), IsRefused("also an input"));
  EXPECT_EQ(folder.run(train + std::string("--epochs 1 --out m")).status, 0);
  EXPECT_THAT(folder.run("predict m x.npy --out m"), IsRefused("also an input"));
  EXPECT_EQ(read_file(folder / "x.npy"), before);
}

TEST_F(CommandLine, VerifiesTheCpu) {
  const auto report = folder.run("verify --device cpu --json").json();
  EXPECT_EQ(report["failed"], 0);
  EXPECT_GT(report["checks"].size(), 50);
}

}  // namespace
}  // namespace lamina::testing
