// The command line under mpirun.

#include "support/command.h"
#include "sweep/sweep_samples.h"

namespace lamina::testing {
namespace {

using ::testing::HasSubstr;

class Mpirun : public ::testing::Test {
 protected:
  Mpirun() { folder.put(largest_feature(150, 5, 3)); }

  /// `script` runs on each rank in the program's place, which is its "$@".
  [[nodiscard]] Finished run(int ranks, const std::string& arguments,
                             const std::string& script = "") const {
    write_file(folder / "rank", script + "\nexec \"$@\"");
    return folder.run(arguments, std::format("timeout 60 " LAMINA_MPIRUN " -n {} sh rank", ranks));
  }

  [[nodiscard]] Floats saved(const std::string& name) const {
    return values_of(Model::load(folder / name));
  }

  /// A failure, with one message from lamina.
  static void expect_refusal(const Finished& job, const std::string& cause) {
    EXPECT_THAT(job.status, ::testing::AnyOf(1, 2)) << job.err;
    EXPECT_THAT(job.err, HasSubstr(cause));
    EXPECT_EQ(job.err.find("lamina: "), job.err.rfind("lamina: ")) << job.err;
  }

  Workspace folder;
  std::string train =
      "train x.npy --labels y.npy --device cpu --layers 8,batchnorm,tanh,dropout:0.2,out "
      "--optimizer sgd --lr 0.05 --batch-size 32 --json ";
};

TEST_F(Mpirun, TrainsAsOneProcessAndSpeaksOnce) {
  const auto alone = folder.run(train + "--epochs 5 --out alone").json();
  for (const int ranks : {2, 3}) {
    const Finished job = run(ranks, train + "--epochs 5 --out shared");
    EXPECT_EQ(job.json()["ranks"], ranks);
    EXPECT_EQ(job.json()["steps"], alone["steps"]);
    EXPECT_EQ(job.err.find("device"), job.err.rfind("device"));
    EXPECT_THAT(saved("shared"), Near(saved("alone"), 2e-5f));
  }
}

TEST_F(Mpirun, SweepsAsOneProcess) {
  write_file(folder / "table.csv", csv_of(saddle(60)));
  const std::string sweep =
      "sweep table.csv --target y --device cpu --layers '{4|8},{relu|tanh},out' --epochs 20 "
      "--json ";
  EXPECT_EQ(run(3, sweep + "--out shared").json()["results"],
            folder.run(sweep + "--out alone").json()["results"]);
  EXPECT_EQ(read_file(folder / "shared"), read_file(folder / "alone"));
}

TEST_F(Mpirun, EndsWhenOneRankHasOtherOptionsOrData) {
  const std::string on_rank_1 = "[ $OMPI_COMM_WORLD_RANK = 1 ] && ";
  expect_refusal(run(2, train, on_rank_1 + R"(exec "$@" --clip-norm 2)"),
                 "rank 1 differs from rank 0 in its clipping");
  expect_refusal(run(2, train, on_rank_1 + R"(exec "$@" --nonsense)"), "rank 1: ");
  std::filesystem::create_directory(folder / "other");
  folder.put("other/x.npy", noise(150, 5, 2));
  expect_refusal(run(2, train, on_rank_1 + "cp y.npy other && cd other"), "training data");
  expect_refusal(run(3, train + "--epochs 0"), "--epochs");
}

TEST_F(Mpirun, EndsWhenOneCudaDeviceFails) {
  if (std::getenv("GPUSIM") == nullptr) GTEST_SKIP() << "only a simulator's GPU fails when told to";
  const std::string script =
      "export GPUSIM_DEVICES=2; [ $OMPI_COMM_WORLD_RANK = 1 ] && export GPUSIM_FAIL_LAUNCH=25";
  const Finished job = run(2,
                           "train x.npy --labels y.npy --device cuda --layers 8,relu,out "
                           "--optimizer sgd --batch-size 32",
                           script);
  EXPECT_EQ(job.status, 1);
  EXPECT_THAT(job.err, HasSubstr("lamina: rank 1: "));
}

TEST_F(Mpirun, EndsWhenARankIsKilledAndResumesOnOtherRanks) {
  const std::string options = train + "--patience 0 --checkpoint c --resume ";
  const Finished killed = run(2, options + "--epochs 100000000 --checkpoint-seconds 1000",
                              "[ $OMPI_COMM_WORLD_RANK = 1 ] && "
                              "(until [ -e c ]; do sleep 0.01; done; kill -KILL $$) &");
  EXPECT_EQ(killed.status, 137);
  EXPECT_THAT(killed.err, HasSubstr("rank 1"));

  EXPECT_EQ(run(3, options + "--epochs 3").json()["resumed_epochs"], 1);
  EXPECT_EQ(folder.run(options + "--epochs 5 --out resumed").json()["resumed_epochs"], 3);
  EXPECT_EQ(folder.run(train + "--patience 0 --epochs 5 --out alone").status, 0);
  EXPECT_THAT(saved("resumed"), Near(saved("alone"), 2e-5f));
}

}  // namespace
}  // namespace lamina::testing
