#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace lamina::io {

/// Writes `parts` one after another, so that `path` holds the whole old file or the whole new one
/// at every moment, even across a power cut. A failure is a file Error and leaves nothing behind.
///
/// A replaced file keeps its permissions, and a read-only one is refused. A symbolic link stays,
/// and the file that it names is replaced. A device or a pipe is simply written to.
void write_atomically(const std::filesystem::path& path, std::span<const std::string_view> parts);

inline void write_atomically(const std::filesystem::path& path, std::string_view bytes) {
  write_atomically(path, std::span(&bytes, 1));
}

}  // namespace lamina::io
