#include "data/input_stream.h"

#include <fcntl.h>
#include <unistd.h>

#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "data/file_errors.h"

namespace lamina::data {
namespace {

// zlib hands reads of at least twice this size straight to the caller, with no copy.
constexpr unsigned buffer_bytes = 64 << 10;
// At best, deflate spends two bits on a run of 258 bytes.
constexpr Index most_expansion = 1032;

// A copy of the descriptor, since zlib closes the one that it is given.
gzFile open_standard_input() { return gzdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "rb"); }

}  // namespace

InputStream::InputStream(std::filesystem::path path)
    : standard_input_(path == "-"),
      path_(standard_input_ ? "standard input" : std::move(path)),
      file_(standard_input_ ? open_standard_input() : gzopen(path_.c_str(), "rbe"), gzclose) {
  if (!file_) fail_to("open", path_);
  gzbuffer(file_.get(), buffer_bytes);
}

bool InputStream::gzipped() const { return gzdirect(file_.get()) == 0; }

std::optional<Index> InputStream::most_left() const {
  std::error_code error;
  const auto size = static_cast<Index>(std::filesystem::file_size(path_, error));
  if (error || standard_input_) return std::nullopt;
  return (gzipped() ? size * most_expansion : size) - position_;
}

Index InputStream::read(std::span<char> bytes) {
  const auto count = static_cast<Index>(gzfread(bytes.data(), 1, bytes.size(), file_.get()));
  check_status();
  position_ += count;
  return count;
}

std::string InputStream::read_up_to(Index count) {
  std::string bytes(count, '\0');
  bytes.resize(read(bytes));
  return bytes;
}

std::string InputStream::read_header(Index count) {
  const Index needed = position_ + count;
  std::string bytes = read_up_to(count);
  if (position_ < needed) {
    refuse(path_, "cut short in its header: expected at least {} bytes, found {}", needed,
           position_);
  }
  return bytes;
}

Index InputStream::finish() {
  // After a read that the last of the input just fills, zlib reports a clean end without having
  // seen the checksum. Clearing its end-of-file mark makes it look again.
  gzclearerr(file_.get());
  const Index start = position_;
  std::vector<char> scratch(buffer_bytes);
  while (read(scratch) > 0) {
  }
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_BUF_ERROR) {
    refuse(path_, "cut short: the gzip data ends before its checksum, after {} unpacked bytes",
           position_);
  }
  return position_ - start;
}

// Z_BUF_ERROR, an early end, is left to callers, who know how much they expected.
void InputStream::check_status() const {
  int status = Z_OK;
  std::string_view reason = gzerror(file_.get(), &status);
  if (status == Z_OK || status == Z_BUF_ERROR) return;
  const std::string prefix = path_.string() + ": ";
  if (reason.starts_with(prefix)) reason.remove_prefix(prefix.size());
  refuse(path_, "{}: {}", status == Z_DATA_ERROR ? "corrupt gzip data" : "cannot read", reason);
}

}  // namespace lamina::data
