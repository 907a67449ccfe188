#include "io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <system_error>

#include "data/file_errors.h"

namespace lamina::io {
namespace {

namespace fs = std::filesystem;
using Parts = std::span<const std::string_view>;

/// Errors name `path` as the caller gave it, never a link's target or the temporary file.
void check(bool succeeded, const fs::path& path) {
  if (!succeeded) data::fail_to("write", path);
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

/// A new file that is removed at the end of the scope, unless it has been renamed.
class TemporaryFile {
 public:
  TemporaryFile(const fs::path& folder, mode_t mode) : file_(create(folder, mode)) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    if (file_.is_open() && !renamed_) unlink(path_.c_str());
  }

  [[nodiscard]] const Descriptor& file() const { return file_; }
  bool rename_to(const fs::path& target) {
    renamed_ = rename(path_.c_str(), target.c_str()) == 0;
    return renamed_;
  }

 private:
  // mkstemp would ignore the umask. The name leaves out the target's, which may be at the limit.
  int create(const fs::path& folder, mode_t mode) {
    for (int attempt = 0;; ++attempt) {
      path_ = folder / fmt::format(".lamina-{}-{}.tmp", getpid(), attempt);
      const int number = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      if (number >= 0 || errno != EEXIST) return number;
    }
  }

  fs::path path_;
  Descriptor file_;
  bool renamed_ = false;
};

bool write_all(const Descriptor& file, Parts parts) {
  for (std::string_view part : parts) {
    while (!part.empty()) {
      const ssize_t written = write(file.number(), part.data(), part.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) part.remove_prefix(written);
    }
  }
  return true;
}

// Some folders can be written but not opened, and some file systems cannot sync one.
bool sync_folder(const fs::path& path) {
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return !folder.is_open() || fsync(folder.number()) == 0 || errno == EINVAL;
}

/// Unlike fs::canonical, this also follows a link to a file that does not exist yet.
fs::path follow_links(fs::path path) {
  constexpr int most_links = 40;  // As in Linux.
  for (int link = 0; link < most_links; ++link) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

void write_in_place(const fs::path& path, Parts parts) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  check(file.is_open() && write_all(file, parts), path);
}

void write_and_rename(const fs::path& path, Parts parts, std::optional<mode_t> old_mode) {
  const fs::path target = follow_links(path);
  const fs::path folder = target.has_parent_path() ? target.parent_path() : ".";
  TemporaryFile temporary(folder, old_mode.value_or(0666));
  const Descriptor& file = temporary.file();
  check(file.is_open(), path);
  // Restores what the umask took. A file system without permissions may refuse, harmlessly.
  if (old_mode) fchmod(file.number(), *old_mode);
  check(write_all(file, parts) && fsync(file.number()) == 0, path);
  check(temporary.rename_to(target) && sync_folder(folder), path);
}

}  // namespace

void write_atomically(const fs::path& path, Parts parts) {
  struct stat old = {};
  if (stat(path.c_str(), &old) != 0) {
    check(errno == ENOENT, path);
    write_and_rename(path, parts, std::nullopt);
  } else if (S_ISREG(old.st_mode)) {
    check(faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0, path);
    write_and_rename(path, parts, old.st_mode & 0777);
  } else {
    write_in_place(path, parts);
  }
}

}  // namespace lamina::io
