// Runs that are stopped, killed and resumed, through the command line.

#include <gmock/gmock.h>

#include <random>

#include "support/command.h"

namespace lamina::testing {
namespace {

class Resume : public ::testing::Test {
 protected:
  Resume() { folder.put(largest_feature(120, 5, 3)); }

  [[nodiscard]] Finished train(const std::string& options, const std::string& before = "") const {
    return folder.run("train x.npy --labels y.npy --device cpu --json " + options, before);
  }

  static nlohmann::json without_times(nlohmann::json history) {
    for (nlohmann::json& epoch : history) epoch.erase("seconds");
    return history;
  }

  Workspace folder;
};

TEST_F(Resume, FourEpochsAndSixMoreInANewProcessAreTen) {
  const std::string options =
      "--layers 8,batchnorm,relu,dropout:0.2,out --optimizer adam --lr 0.05 --batch-size 16 "
      "--schedule step:3:0.5 ";
  const auto whole = train(options + "--epochs 10 --out whole").json();
  EXPECT_EQ(train(options + "--epochs 4 --checkpoint c").status, 0);
  EXPECT_THAT(train(options + "--epochs 1 --checkpoint c"), IsRefused("c is there already"));
  const auto resumed = train(options + "--epochs 10 --checkpoint c --resume --out resumed").json();
  EXPECT_EQ(resumed["resumed_epochs"], 4);
  EXPECT_EQ(without_times(resumed["history"]), without_times(whole["history"]));
  EXPECT_EQ(read_file(folder / "resumed"), read_file(folder / "whole"));

  EXPECT_THAT(train(options + "--seed 1 --checkpoint c --resume"),
              IsRefused("cannot resume", "seed"));
  EXPECT_THAT(train("--resume"), IsRefused("--checkpoint"));
  EXPECT_THAT(train("--checkpoint c --out ./c"), IsRefused("a file each"));
  EXPECT_THAT(train("--checkpoint nowhere/c"), IsRefused("no folder"));
  EXPECT_THAT(train("--checkpoint /dev/full"), IsRefused("/dev/full"));
}

TEST_F(Resume, CtrlCKeepsTheBestModelAndACheckpoint) {
  // The signal comes once the first checkpoint shows that training is under way.
  write_file(folder / "stop",
             "\"$@\" & while [ ! -e c ] && kill -0 $!; do sleep 0.01; done; kill -INT $!; wait $!");
  const std::string options = "--optimizer adam --lr 0.1 --patience 100000000 --checkpoint c ";
  const Finished run = train(options + "--epochs 100000000 --out m", "sh stop");
  ASSERT_EQ(run.status, 130) << run.err;
  const auto result = nlohmann::json::parse(run.out);
  EXPECT_EQ(result["stopped"], true);
  double best = INFINITY;
  for (const auto& epoch : result["history"])
    best = std::min<double>(best, epoch["validation"]["loss"]);
  EXPECT_NEAR(result["validation"]["loss"], best, 1e-6);
  EXPECT_EQ(folder.run("info m").status, 0);

  const std::size_t epochs = result["history"].size();
  EXPECT_EQ(
      train(options + "--resume --epochs " + std::to_string(epochs + 1)).json()["resumed_epochs"],
      epochs);
}

TEST_F(Resume, AReaderOfTheProgressThatGoesAwayLosesNoModel) {
  write_file(folder / "pipe", R"("$@" 2>&1 | sed /^run/q)");
  EXPECT_EQ(train("--epochs 2000 --patience 0 --out m", "sh pipe").status, 0);
  EXPECT_EQ(folder.run("info m").status, 0);
}

TEST_F(Resume, TwoHundredKillsTearNoFileAndChangeNoBit) {
  const std::string options = "--layers 64,relu,dropout:0.1,out --patience 1000 --epochs 40 ";
  const std::string again = options + "--checkpoint c --checkpoint-seconds 0 --resume --out m";
  ASSERT_EQ(train(options + "--out m").status, 0);
  const std::string whole = read_file(folder / "m");

  std::mt19937 random(1);
  for (int kills = 0, patience = 20'000; kills < 200;) {
    const double seconds = 1e-6 * static_cast<double>(1 + random() % patience);
    const Finished run = train(again, "timeout --foreground -s KILL " + std::to_string(seconds));
    // A torn checkpoint would be refused, and any other fault would end in another model.
    ASSERT_THAT(run.status, ::testing::AnyOf(0, 124, 137)) << run.err;
    ASSERT_EQ(read_file(folder / "m"), whole);
    if (run.status == 0) std::filesystem::remove(folder / "c");
    kills += run.status == 0 ? 0 : 1;
    // So that the moments fall all through a run, however fast this machine is.
    patience += run.status == 0 ? -patience / 8 : patience / 100 + 1;
  }
  EXPECT_EQ(train(again).status, 0);
  EXPECT_EQ(read_file(folder / "m"), whole);
}

}  // namespace
}  // namespace lamina::testing
