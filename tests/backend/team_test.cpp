#include "backend/cpu/team.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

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

}  // namespace
}  // namespace lamina::cpu
