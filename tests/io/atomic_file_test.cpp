#include "io/atomic_file.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace lamina::testing {
namespace {

namespace fs = std::filesystem;
using io::write_atomically;

/// While it lives, a write beyond `bytes` fails, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : old_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_limit_);
    const rlimit limit{bytes, old_limit_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_limit_);
    std::signal(SIGXFSZ, old_handler_);
  }

 private:
  void (*old_handler_)(int);
  rlimit old_limit_{};
};

class AtomicFile : public ::testing::Test {
 protected:
  [[nodiscard]] auto file_count() const {
    return std::distance(fs::directory_iterator(folder.path()), {});
  }

  TemporaryFolder folder;
  fs::path path = folder / "model";
};

TEST_F(AtomicFile, WritesPartsInOrderAndNothingElse) {
  write_atomically(path, std::vector<std::string_view>{"one", "", "two"});
  EXPECT_EQ(read_file(path), "onetwo");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(AtomicFile, TakesTheLongestFileName) {
  path = folder / std::string(255, 'n');
  write_atomically(path, "new");
  EXPECT_EQ(read_file(path), "new");
}

TEST_F(AtomicFile, ReadersSeeOnlyWholeFilesWhileWritersRace) {
  const std::string first(100'000, 'a');
  const std::string second(70'000, 'b');
  const auto keep_writing = [&](const std::stop_token& stop, const std::string& bytes) {
    while (!stop.stop_requested()) write_atomically(path, bytes);
  };
  write_atomically(path, first);
  const std::jthread writers[] = {std::jthread(keep_writing, first),
                                  std::jthread(keep_writing, second)};
  for (int i = 0; i < 300; ++i) {
    const std::string seen = read_file(path);
    ASSERT_TRUE(seen == first || seen == second) << seen.size();
  }
}

TEST_F(AtomicFile, AFailedWriteLeavesTheOldFileAlone) {
  write_file(path, "old");
  const auto write_too_much = [&] {
    const FileSizeLimit limit(10);
    write_atomically(path, std::string(100, 'x'));
  };
  EXPECT_THAT(write_too_much, FailsWith(ErrorKind::file, path, "cannot write: File too large"));
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(AtomicFile, PermissionsComeFromTheUmaskOrTheOldFile) {
  write_atomically(path, "old");
  EXPECT_EQ(fs::status(path).permissions(),
            fs::status(write_file(folder / "plain", "")).permissions());
  fs::permissions(path, fs::perms::all);
  write_atomically(path, "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::all);
}

TEST_F(AtomicFile, RefusesAReadOnlyFile) {
  if (geteuid() == 0) GTEST_SKIP() << "root may write any file";
  fs::permissions(write_file(path, "old"), fs::perms::owner_read);
  EXPECT_THAT([&] { write_atomically(path, "new"); },
              FailsWith(ErrorKind::file, "Permission denied"));
}

TEST_F(AtomicFile, WritesThroughLinksEvenIfTheyDangle) {
  fs::create_symlink("model", folder / "best");
  fs::create_symlink(folder / "best", folder / "latest");
  for (const char* bytes : {"created", "replaced"}) {
    write_atomically(folder / "latest", bytes);
    EXPECT_EQ(read_file(path), bytes);
    EXPECT_TRUE(fs::is_symlink(folder / "latest"));
  }
}

TEST_F(AtomicFile, WritesIntoASpecialFileWithoutReplacingIt) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  write_atomically(path, "new");
  std::string received(3, ' ');
  EXPECT_EQ(read(reader, received.data(), received.size()), 3);
  close(reader);
  EXPECT_EQ(received, "new");
  EXPECT_TRUE(fs::is_fifo(path));
}

TEST_F(AtomicFile, GivesThePathAndTheReason) {
  const auto expect_refused = [](const fs::path& target, const char* reason) {
    EXPECT_THAT([&] { write_atomically(target, "new"); },
                FailsWith(ErrorKind::file, target, reason));
  };
  expect_refused(folder / "absent/model", "No such file or directory");
  expect_refused(folder.path(), "Is a directory");
  fs::create_symlink("model", path);
  expect_refused(path, "symbolic links");
}

}  // namespace
}  // namespace lamina::testing
