#include "csv_file.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "lamina/error.h"

namespace lamina::cli {
namespace {

/// Returns whether it all was written.
bool write_cells(std::FILE* file, std::span<const std::string> headings, Index rows,
                 const CellWriter& append) {
  constexpr std::size_t flush_at = 1 << 16;
  const Index cols = std::ssize(headings);
  fmt::memory_buffer text;
  const auto flush = [&] {
    const bool whole = std::fwrite(text.data(), 1, text.size(), file) == text.size();
    text.clear();
    return whole;
  };
  const auto end_cell = [&](Index col) { text.push_back(col + 1 == cols ? '\n' : ','); };

  for (Index col = 0; col < cols; ++col) {
    text.append(headings[col]);
    end_cell(col);
  }
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < cols; ++col) {
      append(text, row, col);
      end_cell(col);
    }
    if (text.size() >= flush_at && !flush()) return false;
  }
  return flush() && std::fflush(file) == 0;
}

}  // namespace

void write_csv(const std::string& path, std::span<const std::string> headings, Index rows,
               const CellWriter& append) {
  std::FILE* file = path.empty() ? stdout : std::fopen(path.c_str(), "w");
  bool written = file != nullptr && write_cells(file, headings, rows, append);
  const bool opened = file != nullptr && file != stdout;
  if (opened) written = std::fclose(file) == 0 && written;
  if (written) return;
  const std::string reason = std::generic_category().message(errno);
  if (opened && std::filesystem::is_regular_file(std::filesystem::symlink_status(path))) {
    std::filesystem::remove(path);  // Half a file would pass for a whole one.
  }
  throw Error(ErrorKind::file, fmt::format("cannot write {}: {}",
                                           path.empty() ? "to standard output" : path, reason));
}

}  // namespace lamina::cli
