#include "support/command.h"

#include <csignal>
#include <map>

#include "support/tables.h"
#include "sweep/sweep_samples.h"

namespace lamina::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using Json = nlohmann::json;

class SweepCommand : public ::testing::Test {
 protected:
  SweepCommand() {
    write_file(folder / "t.csv", csv_of(saddle(100)));
    write_file(folder / "test.csv", csv_of(saddle(30, 2)));
  }

  [[nodiscard]] Finished run(const std::string& options,
                             const std::string& command = "sweep") const {
    return folder.run(command + " t.csv --target y " + options);
  }

  /// The validation loss of each variant, by its options.
  [[nodiscard]] std::map<Json, double> losses(const std::string& options) const {
    std::map<Json, double> found;
    const Json json = run("--json --folds 2 " + options).json();
    for (const Json& result : json["results"])
      found[result["options"]] = result["validation"]["loss"];
    return found;
  }

  Workspace folder;
};

TEST_F(SweepCommand, RanksEveryCombinationAndSavesWhatTrainWould) {
  const std::string shared =
      " --optimizer adam --epochs 30 --validation 0 --seed 4 --json --test test.csv";
  const Json json = run("--layers '16,{relu|tanh},8,{relu|tanh},out' --lr '{0.02|0.001}' --folds 3 "
                        "--repeats 2 --out best" +
                        shared)
                        .json();
  ASSERT_EQ(json["results"].size(), 8);
  EXPECT_EQ(json["models"], 48);
  EXPECT_GT(json["train_seconds"], 0);
  EXPECT_TRUE(std::ranges::is_sorted(json["results"], {}, [](const Json& result) {
    return double{result["validation"]["loss"]};
  }));
  const Json& best = json["results"][0];
  EXPECT_EQ(best["fits"].size(), 6);
  EXPECT_GT(best["validation_deviation"]["r2"], 0);
  EXPECT_EQ(best["options"]["lr"], "0.02");

  const Json alone =
      run("--lr 0.02 --out alone --layers " + std::string(best["options"]["layers"]) + shared,
          "train")
          .json();
  EXPECT_EQ(read_file(folder / "best"), read_file(folder / "alone"));
  EXPECT_EQ(json["test"], alone["test"]);
}

TEST_F(SweepCommand, UsesTheDefaultRecipe) {
  const Json json = run("--json --folds 2").json();
  EXPECT_EQ(json["winner"]["layers"], "128,relu,dropout:0.2,64,relu,1");
  EXPECT_GT(json["results"][0]["validation"]["r2"], 0.8);
}

TEST_F(SweepCommand, GivesAnAlternativeOfAnyOptionWhatItGetsAlone) {
  const std::vector<std::array<std::string, 3>> options = {{"scale", "none", "standard"},
                                                           {"ignore", "a,c", "b"},
                                                           {"batch-size", "all", "7"},
                                                           {"loss", "l1", "huber"},
                                                           {"schedule", "step:1:0.5", "cosine"},
                                                           {"validation", "0", "0.3"},
                                                           {"device", "cpu", "reference"},
                                                           {"frozen", "0", "2"},
                                                           {"weight-decay", "0", "5"}};
  const std::string shared = "--layers 4,tanh,out --epochs 3 ";
  for (const auto& [name, first, second] : options) {
    const auto both = losses(std::format("{}--{} '{{{}|{}}}'", shared, name, first, second));
    EXPECT_NE(both.begin()->second, both.rbegin()->second) << name;
    for (const std::string& value : {first, second}) {
      EXPECT_EQ(both.at({{name, value}}),
                losses(std::format("{}--{} {}", shared, name, value)).begin()->second)
          << name << ' ' << value;
    }
  }
  EXPECT_EQ(losses(shared + "--ignore '{a|}'").at({{"ignore", ""}}),
            losses(shared).begin()->second);
}

TEST_F(SweepCommand, AppliesASettingToTheOptimizersThatTakeIt) {
  const std::string shared = "--layers out --epochs 3 --optimizer ";
  const auto both = losses(shared + "'{sgd|adam}' --momentum 0.9");
  EXPECT_EQ(both.at({{"optimizer", "adam"}}), losses(shared + "adam").begin()->second);
  EXPECT_EQ(both.at({{"optimizer", "sgd"}}), losses(shared + "sgd --momentum 0.9").begin()->second);
  EXPECT_THAT(run(shared + "'{adamw|adam}' --momentum 0.9"),
              IsRefused("--momentum does not apply"));
}

TEST_F(SweepCommand, ScoresOneSplitOrOtherRowsInThePlaceOfFolds) {
  const Json split = run("--layers out --json --validation 0.25").json();
  EXPECT_EQ(split["folds"], 1);
  EXPECT_EQ(split["results"][0]["rows"], 75);
  const Json other = run("--layers out --json --validation-data test.csv --repeats 2").json();
  EXPECT_EQ(other["models"], 2);
  EXPECT_EQ(other["results"][0]["rows"], 100);
}

TEST_F(SweepCommand, TakesArraysAndBothFormsOfTwoClasses) {
  folder.put(largest_feature(80, 3, 2));
  const Json json = folder
                        .run(
                            "sweep x.npy --labels y.npy --layers '8,relu,{1|out}' --json --out m "
                            "--test x.npy --test-labels y.npy")
                        .json();
  EXPECT_EQ(json["criterion"], "log_loss");
  for (const Json& result : json["results"]) EXPECT_GT(result["validation"]["accuracy"], 0.85);
  EXPECT_EQ(folder.run("eval m x.npy --labels y.npy --json").json(), json["test"]);
}

TEST_F(SweepCommand, KeepsTheScalingOfStartingWeights) {
  folder.put(saddle(100));
  for (const std::string data : {"t.csv --target y", "x.npy --labels y.npy"}) {
    const Json trained =
        folder.run("train " + data + " --layers 8,tanh,out --validation 0 --json --out m").json();
    const Json json =
        folder.run("sweep " + data + " --layers 8,tanh,out --init m --lr 0 --epochs 1 --json")
            .json();
    const double loss = trained["train"]["loss"];
    EXPECT_NEAR(json["results"][0]["validation"]["loss"], loss, 1e-4 * loss);
  }
}

TEST_F(SweepCommand, ListsWhatFailedLastAndFailsIfAllDid) {
  const std::string shared = "--layers 8,relu,out --optimizer sgd --epochs 20 --lr ";
  const Json results = run(shared + "'{0.001|1e9|0.1}' --json").json()["results"];
  EXPECT_EQ(results[0]["options"]["lr"], "0.1");
  EXPECT_EQ(results[1]["failure"], nullptr);
  EXPECT_EQ(results[2]["validation"]["loss"], nullptr);
  EXPECT_THAT(std::string(results[2]["failure"]), HasSubstr("diverged in epoch"));
  EXPECT_THAT(
      run(shared + "'{0.001|1e9|0.1}'").out,
      AllOf(ContainsRegex("^rank  lr +validation loss +sd +r2 +train loss\n +1  0.1 "),
            ContainsRegex("3  1e9 +failed: training diverged"), ContainsRegex("best +--lr 0.1\n")));

  const Finished none = run(shared + "'{1e8|1e9}' --json --out m");
  EXPECT_EQ(none.status, 1);
  EXPECT_THAT(none.err, HasSubstr("lamina: every variant failed"));
  EXPECT_EQ(Json::parse(none.out)["results"].size(), 2);
  EXPECT_FALSE(std::filesystem::exists(folder / "m"));
}

TEST_F(SweepCommand, RanksWhatHasFinishedAtCtrlC) {
  // The signal waits for the line that says that training has begun.
  const Finished stopped = folder.run(
      "sweep t.csv --target y --layers out --validation 0 --epochs '{1|100000000}' --threads 1 "
      "--json --out m",
      R"(rm -f stderr.txt; sh -c '(until grep -qs ^run stderr.txt; do sleep 0.01; done; kill -TERM $$) & exec "$@"' sh)");
  EXPECT_EQ(stopped.status, 128 + SIGTERM) << stopped.err;
  const Json json = Json::parse(stopped.out);
  EXPECT_EQ(json["stopped"], true);
  EXPECT_LE(json["results"].size(), 1);
  EXPECT_FALSE(std::filesystem::exists(folder / "m"));
}

TEST_F(SweepCommand, RefusesBeforeItTrains) {
  EXPECT_THAT(folder.run("sweep absent.csv --target y --layers '" +
                         repeated("{1|2|3|4|5|6|7|8|9|10},", 9) + "out'"),
              IsRefused("5000000000 models"));
  EXPECT_THAT(run("--lr '{0.1|1e-3x}'"), IsRefused("--lr: '1e-3x'"));
  EXPECT_THAT(run("--lr '{0.1|0.2'"), IsRefused("--lr", "never closed"));
  EXPECT_THAT(run("--scale '{none|big}'"), IsRefused("--scale", "big"));
  EXPECT_THAT(run("--layers '8,dropout:{0.5|1.5},out'"),
              IsRefused("with layers 8,dropout:1.5,out"));
  EXPECT_THAT(run("--test '{t|test}.csv'"), IsRefused("--test cannot have alternatives"));
  EXPECT_THAT(run("--test absent.csv"), IsRefused("absent.csv"));
  EXPECT_THAT(run("--out nowhere/m"), IsRefused("no folder"));
  EXPECT_THAT(run("--folds 101"), IsRefused("too few rows"));
  EXPECT_THAT(run("--criterion accuracy"), IsRefused("no accuracy"));
  EXPECT_THAT(folder.run("sweep - --target y --scale '{none|standard}' < t.csv"),
              IsRefused("standard input"));
}

TEST_F(SweepCommand, DrawsCurvesAgainstRowsOrOneOption) {
  const Json learning = run("--layers 8,tanh,out --sizes 20,0.5,1 --json", "curve").json();
  EXPECT_EQ(learning["setting"], "rows");
  ASSERT_EQ(learning["points"].size(), 3);
  EXPECT_EQ(learning["points"][1]["rows"], 40);
  EXPECT_LT(learning["points"][2]["validation"]["loss"],
            learning["points"][0]["validation"]["loss"]);

  EXPECT_THAT(
      run("--layers '{1|16},tanh,out' --epochs 5", "curve").out,
      ContainsRegex("^layers +validation loss.*\n1,tanh,out .*\n16,tanh,out .*\n\n10 models"));
  EXPECT_THAT(run("--lr '{1|2}' --epochs '{1|2}'", "curve"), IsRefused("lr and epochs both vary"));
  EXPECT_THAT(run("--lr '{1|2}' --sizes 10", "curve"), IsRefused("--sizes"));
  EXPECT_THAT(run("--sizes 81", "curve"), IsRefused("81", "80 rows"));
}

}  // namespace
}  // namespace lamina::testing
