#pragma once

#include <zlib.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "lamina/matrix.h"

namespace lamina::data {

/// The bytes of a file or a pipe, from first to last, unpacked if they are gzipped.
class InputStream {
 public:
  /// The path "-" is standard input.
  explicit InputStream(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] bool gzipped() const;
  /// How many bytes have been read.
  [[nodiscard]] Index position() const { return position_; }
  /// The most bytes that can still come: exact for a plain file, and unknown for a pipe.
  [[nodiscard]] std::optional<Index> most_left() const;

  /// Returns how many bytes came, which is less than asked only at the end.
  Index read(std::span<char> bytes);
  std::string read_up_to(Index count);
  /// Refuses a file that ends sooner.
  std::string read_header(Index count);
  /// Reads to the end, which verifies a gzip checksum, and returns how many bytes were left.
  Index finish();

 private:
  void check_status() const;

  bool standard_input_;
  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  Index position_ = 0;
};

}  // namespace lamina::data
