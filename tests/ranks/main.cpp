// Usage: lamina_rank_tests RANKS [GoogleTest's options]

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <new>

#include "ranks/world.h"

namespace lamina::testing {
namespace {

constexpr int most_ranks = 16;
constexpr int skipped = 77;

struct Table {
  static constexpr std::size_t room = 1 << 20;

  pthread_barrier_t barrier;
  std::array<std::array<std::byte, room>, most_ranks> places;
};

class SharedMemory final : public Communicator {
 public:
  SharedMemory(Table& table, int rank, int size) : table_(table), rank_(rank), size_(size) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void sum(std::span<float> values) override {
    Floats all(values.size() * size_);
    gather(std::as_bytes(values), std::as_writable_bytes(std::span(all)));
    std::ranges::fill(values, 0.0f);
    for (std::size_t i = 0; i < all.size(); ++i) values[i % values.size()] += all[i];
  }

  void gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    if (own.size() > Table::room) std::abort();
    std::ranges::copy(own, table_.places.at(rank_).begin());
    pthread_barrier_wait(&table_.barrier);
    for (int other = 0; other < size_; ++other)
      std::copy_n(table_.places.at(other).begin(), own.size(), all.data() + other * own.size());
    pthread_barrier_wait(&table_.barrier);
  }

 private:
  Table& table_;
  int rank_;
  int size_;
};

std::shared_ptr<Communicator> all_ranks;

Table& shared_table(int ranks) {
  void* memory =
      mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Table& table = *static_cast<Table*>(memory);
  pthread_barrierattr_t among_processes;
  pthread_barrierattr_init(&among_processes);
  pthread_barrierattr_setpshared(&among_processes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&table.barrier, &among_processes, ranks);
  return table;
}

int run_tests() {
  const int status = RUN_ALL_TESTS();
  const bool ran = ::testing::UnitTest::GetInstance()->successful_test_count() > 0;
  std::fflush(nullptr);
  Floats meeting = {0};
  all_ranks->sum(meeting);  // So that every rank has said what failed before any ends the job.
  return status == 0 && !ran ? skipped : status;
}

}  // namespace

const std::shared_ptr<Communicator>& world() { return all_ranks; }

}  // namespace lamina::testing

int main(int argc, char** argv) {
  using namespace lamina::testing;
  testing::InitGoogleTest(&argc, argv);
  const int ranks = argc > 1 ? std::stoi(argv[1]) : 2;
  if (ranks < 1 || ranks > most_ranks) return 2;
  Table& table = shared_table(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    if (fork() != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // NOLINT(cppcoreguidelines-pro-type-vararg)
    all_ranks = std::make_shared<SharedMemory>(table, rank, ranks);
    return run_tests();
  }
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
  }
  return 0;
}
