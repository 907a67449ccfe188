#include "backend/cpu/team.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

#include "backend/cpu/quota.h"
#include "support/temporary_folder.h"

namespace lamina::cpu {
namespace {

/// Each worker passes a token to the next, many times over. Returns whether all came round.
bool relay(Team& team, int threads) {
  std::vector<int> tokens(threads);
  team.run(threads, {}, [&](const Worker& worker) {
    for (int round = 0; round < 50; ++round) {
      const int token = tokens[(worker.index() + 1) % threads];
      worker.meet();
      tokens[worker.index()] = token + 1;
      worker.meet();
    }
  });
  return tokens == std::vector(threads, 50);
}

TEST(Team, RunsWithAnyNumberOfThreadsInTurn) {
  Team team;
  for (int run = 0; run < 100; ++run) EXPECT_TRUE(relay(team, 1 + run * 3 % 7));
}

TEST(Team, FlushesDenormalsOnlyWhileItWorks) {
  const volatile float tiny = 1e-38f;
  volatile float within = 1;
  Team().run(1, {}, [&](const Worker&) { within = tiny / 8; });
#ifdef __SSE2__
  EXPECT_EQ(static_cast<float>(within), 0);
#endif
  EXPECT_GT(tiny / 8, 0);
}

TEST(Team, WorksInAChildThatWasForkedAfterUse) {
  Team team;
  EXPECT_TRUE(relay(team, 3));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(relay(team, 3) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

/// The quota on a machine that has these files.
Index quota_with(std::initializer_list<std::pair<const char*, const char*>> files) {
  const testing::TemporaryFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    testing::write_file(root / name, text);
  }
  return cpu_quota(root.path());
}

TEST(Team, TheQuotaIsTheTightestOfTheGroupsThatHoldTheProcess) {
  EXPECT_EQ(quota_with({}), 0);
  EXPECT_EQ(quota_with({{"sys/fs/cgroup/cpu.max", "max 100000\n"}}), 0);
  EXPECT_EQ(quota_with({{"sys/fs/cgroup/cpu.max", "200000 100000\n"}}), 2);
  EXPECT_EQ(quota_with({{"sys/fs/cgroup/cpu.max", "50000 100000\n"}}), 1);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/a/b\n"},
                        {"sys/fs/cgroup/a/cpu.max", "200000 100000\n"},
                        {"sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/c/cpu.max", "100000 100000\n"}}),
            2);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/b\n4:cpu,cpuacct:/a\n0::/\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", "300000\n"},
                        {"sys/fs/cgroup/cpu/a/cpu.cfs_period_us", "100000\n"}}),
            3);
}

}  // namespace
}  // namespace lamina::cpu
