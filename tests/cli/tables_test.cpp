#include <gmock/gmock.h>

#include "support/command.h"
#include "support/tables.h"

namespace lamina::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class Tables : public ::testing::Test {
 protected:
  Tables() { put("t.csv", "id,a,b,y\n" + rows("cat", "dog")); }

  /// Forty rows with an id, in which either feature tells the two labels apart.
  static std::string rows(const std::string& first, const std::string& second) {
    std::string text;
    for (int row = 0; row < 40; ++row)
      text += std::to_string(row) + (row % 2 == 0 ? ",1.5,u," + first : ",2.5,v," + second) + "\n";
    return text;
  }

  void put(const std::string& name, const std::string& bytes) const {
    write_file(folder / name, bytes);
  }

  [[nodiscard]] Finished train(const std::string& options, const std::string& before = "") const {
    return folder.run("train --device cpu --lr 0.05 --epochs 60 --out m --json " + options, before);
  }

  [[nodiscard]] Finished predict(const std::string& bytes, const std::string& options = "") const {
    put("new.csv", bytes);
    return folder.run("predict m new.csv --device cpu " + options);
  }

  Workspace folder;
};

TEST_F(Tables, TrainPredictEvalAndInfoAgree) {
  put("t.csv", read_file(folder / "t.csv") + "40,,u,cat\n41,1.5,u,\n");
  const Finished run = train("t.csv --target y --test t.csv");
  EXPECT_THAT(run.err, AllOf(HasSubstr("line 1 was read as names"), HasSubstr("left out 'id'"),
                             HasSubstr("1 row with no target"), HasSubstr("1 gap in 'a'"),
                             HasSubstr("classes  cat, dog\nnumbers  a\ncategory b (2)\n")));
  EXPECT_EQ(run.json()["test"]["accuracy"], 1);
  EXPECT_EQ(folder.run("eval m t.csv --device cpu --json").json(), run.json()["test"]);
  EXPECT_EQ(folder.run("info m --json").json()["schema"]["targets"][0]["categories"][1], "dog");

  EXPECT_EQ(predict("a,b\n2.5,v\n1.5,u\n").out, "prediction\ndog\ncat\n");
  const std::string want = predict("a,b\n2,v\n", "--proba").out;
  EXPECT_THAT(want, StartsWith("probability_cat,probability_dog\n"));
  EXPECT_EQ(predict("b,a\nv,2\n", "--proba").out, want);
  EXPECT_EQ(predict("id,y,a,b\n1,,2,v\n", "--proba").out, want);
  EXPECT_THAT(predict("a\n2\n"), IsRefused("no column 'b'"));
  EXPECT_THAT(predict("a,b\n2,w\n").err, HasSubstr("unseen in training, such as 'w'"));
}

TEST_F(Tables, TheSameRowsGiveTheSameModel) {
  ASSERT_EQ(train("t.csv --target y").status, 0);
  const std::string model = read_file(folder / "m");
  std::string german = "\xef\xbb\xbfid,a,b,y\r\n" + rows("cat", "dog");
  std::ranges::replace(german, ',', ';');
  std::ranges::replace(german, '.', ',');
  put("german", gzipped(german));
  ASSERT_EQ(train("- --target 3", "cat german |").status, 0);
  EXPECT_EQ(read_file(folder / "m"), model);
}

TEST_F(Tables, LabelsStayTextInTheAnswers) {
  const auto answers_for = [&](const std::string& first, const std::string& second) {
    put("t.csv", "id,a,b,y\n" + rows(first, second));
    EXPECT_EQ(train("t.csv --target y --layers out").status, 0);
    return predict("a,b\n1.5,u\n2.5,v\n").out;
  };
  EXPECT_EQ(answers_for("-1", "007"), "prediction\n-1\n007\n");
  EXPECT_EQ(answers_for("=1+1", R"("a, ""b""")"), "prediction\n'=1+1\n\"a, \"\"b\"\"\"\n");
}

TEST_F(Tables, TheModelRemembersHowItsTableWasWritten) {
  put("t.csv", "km\tage\ty\n" + repeated("12.500\t-999\t120,5\n8.000\t3\t80,5\n1.000\t5\t9\n", 10));
  EXPECT_EQ(train("t.csv --target y --missing -999 --task regression").status, 0);
  EXPECT_EQ(predict("km,age\n900,-999\n").out, predict("km,age\n900,\n").out);
  EXPECT_THAT(predict("km\tage\n12.500\t3\n"), IsRefused("line 2", "--decimal"));
  EXPECT_THAT(train("t.csv --target y --init m --ignore age"), IsRefused("'age' as a feature"));
}

TEST_F(Tables, FootersAndRepeatedHeadersAreNoData) {
  const auto clean = train("t.csv --target y").json()["train"];
  const std::string text = read_file(folder / "t.csv");
  for (const char* footer : {"Total pets,80,,cat\nAverage,2,,cat\nSource: a vet,,,\n",
                             "Source: a vet,,,\n", "id,a,b,y\n"}) {
    put("t.csv", text + footer);
    EXPECT_EQ(train("t.csv --target y").json()["train"], clean) << footer;
  }
}

TEST_F(Tables, WhatCouldBeMisreadIsRefused) {
  put("t.csv", "share,y\n" + repeated("40%,a\n60%,b\n0,a\n", 10));
  EXPECT_EQ(train("t.csv --target y").status, 0);
  EXPECT_THAT(predict("share\n0.4\n"), IsRefused("line 2", "in %"));

  put("t.csv", "t,T,y\n" + repeated("1,2,a\n2,1,b\n", 10));
  EXPECT_EQ(train("t.csv --target y").status, 0);
  EXPECT_THAT(predict("t\n5\n"), IsRefused("no column 'T'"));

  put("x.csv", "id,a\n1,5\n2,6\n3,8\n");
  put("y.csv", "id,y\n3,0.5\n2,0.6\n1,0.8\n");
  EXPECT_THAT(train("x.csv --labels y.csv --validation 0"), IsRefused("line 2", "sort both"));
}

TEST_F(Tables, TwoClassesMayShareOneOutput) {
  EXPECT_THAT(train("t.csv --target y --layers 1 --optimizer adam").err, HasSubstr("bce loss"));
  EXPECT_EQ(predict("a,b\n2.5,v\n").out, "prediction\ndog\n");
  EXPECT_THAT(predict("a,b\n2.5,v\n", "--proba").out, StartsWith("probability_dog\n0.9"));
}

TEST_F(Tables, HoldsOutEachClassAndScalesByTheRest) {
  put("t.csv", "x,y\n" + repeated("1,a\n", 50) + repeated("2,b\n", 50) + repeated("6,c\n", 50));
  EXPECT_THAT(train("t.csv --target y --validation 0.2").err, HasSubstr("30 to validate"));
  EXPECT_EQ(folder.run("info m --json").json()["schema"]["features"][0]["mean"], 3);

  put("t.csv", "x,y\n1,a\n2,b\n3,a\n");
  put("v.csv", "y,x\nb,1000\n");
  EXPECT_TRUE(train("t.csv --target y --validation-data v.csv").json().contains("validation"));
  EXPECT_EQ(folder.run("info m --json").json()["schema"]["features"][0]["mean"], 2);
}

TEST_F(Tables, LargeOffsetsSurviveInFeaturesAndTargets) {
  std::vector<double> x(40);
  std::vector<std::int64_t> y(40);
  std::string text = "x,y\n";
  for (int row = 0; row < 40; ++row) {
    x[row] = 1700000000 + row % 4;
    y[row] = 5000000000 + std::int64_t{2} * (row % 4);
    text += std::to_string(x[row]) + "," + std::to_string(y[row]) + "\n";
  }
  put("t.csv", text);
  put("x.npy", npy_bytes<double>({40, 1}, x));
  put("y.npy", npy_bytes<std::int64_t>({40}, y));
  put("one.npy", npy_bytes<double>({1, 1}, {1700000003}));
  for (const std::string data : {"t.csv --target y", "x.npy --labels y.npy"}) {
    EXPECT_LT(train(data + " --layers out --optimizer sgd").json()["train"]["mse"], 1e-3) << data;
    const std::string out = folder.run("predict m one.npy --device cpu").out;
    EXPECT_NEAR(std::stod(out.substr(out.find('\n'))), 5000000006, 0.05) << data;
  }
}

TEST_F(Tables, MixWithArrays) {
  const Dataset data = largest_feature(40, 2, 2);
  folder.put(data);
  std::string features = "p,q\n";
  std::string labels = ",kind\n";
  for (Index row = 0; row < 40; ++row) {
    features += (nlohmann::json(data.features(row, 0)).dump() + ",") +
                nlohmann::json(data.features(row, 1)).dump() + "\n";
    labels += std::to_string(row) + (data.targets(row, 0) == 0 ? ",no\n" : ",yes\n");
  }
  put("x.csv", features);
  put("y.csv", labels);
  for (const std::string files : {"x.csv --labels y.npy", "x.npy --labels y.csv",
                                  "x.csv --labels y.csv", "x.npy --labels y.npy"}) {
    const auto result = train(files + " --layers out --validation 0").json();
    EXPECT_GT(result["train"]["accuracy"], 0.9) << files;
    EXPECT_EQ(folder.run("eval m " + files + " --device cpu --json").json(), result["train"]);
    EXPECT_EQ(folder.run("predict m x.csv --proba").out, folder.run("predict m x.npy --proba").out);
  }
}

TEST_F(Tables, StartingWeightsBringTheirSchema) {
  ASSERT_EQ(train("t.csv --target y --layers out").status, 0);
  const auto schema = folder.run("info m --json").json()["schema"];
  put("more.csv", "y,b,a\ndog,v,9\ndog,v,7\n");
  EXPECT_EQ(train("more.csv --target y --layers out --init m --validation 0").status, 0);
  EXPECT_EQ(folder.run("info m --json").json()["schema"], schema);
}

TEST_F(Tables, AreRefusedWithOneMessageBeforeTraining) {
  put("new.csv", "a,b,y\n1,u,cat\n1,u,emu\n");
  put("short.csv", "y\ncat\ndog\ncat\n");
  for (const auto& [options, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "--target"},
           {"--target z", "no column 'z'"},
           {"--target y --ignore c", "no column 'c'"},
           {"--target y --ignore a,b", "no column to learn from"},
           {"--target y --header maybe", "--header"},
           {"--target y --header no", "no header"},
           {"--target y --layers 8,relu,3", "2 classes, but the model has 3 outputs"},
           {"--target y --loss mse", "'cat' is not a number"},
           {"--target y --test new.csv", "line 3, column 3 ('y'): 'emu'"},
           {"--labels short.csv", "40 rows of features, but short.csv has 3"}}) {
    const Finished run = train("t.csv " + options);
    EXPECT_THAT(run, IsRefused(cause)) << options;
    EXPECT_THAT(run.err, StartsWith("lamina: "));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "m"));
}

// tests/portability/check.py runs such files in ONNX Runtime.
TEST_F(Tables, ExportWritesOnnxAndSparesTheModel) {
  ASSERT_EQ(train("t.csv --target y --layers 4,gelu,out").status, 0);
  EXPECT_EQ(folder.run("export m --onnx m.onnx").status, 0);
  EXPECT_THAT(read_file(folder / "m.onnx"),
              AllOf(StartsWith("\x08\x08\x12\x06lamina"), HasSubstr("Erf"), HasSubstr("2.weight"),
                    HasSubstr("probabilities"), HasSubstr(R"(["cat","dog"])")));
  EXPECT_THAT(folder.run("export m --onnx m"), IsRefused("also an input"));
  EXPECT_THAT(folder.run("export m --onnx /dev/full"), IsRefused("/dev/full"));
}

}  // namespace
}  // namespace lamina::testing
