#include "data/table/chunks.h"

#include <span>
#include <utility>

#include "data/file_errors.h"
#include "lamina/table.h"

namespace lamina::data {
namespace {

// With its cells, a chunk stays in a core's share of the cache.
constexpr Index chunk_bytes = Index{1} << 20;

}  // namespace

Chunks::Chunks(InputStream& stream, std::string start) : stream_(stream), rest_(std::move(start)) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (rest_.starts_with(byte_order_mark)) rest_.erase(0, byte_order_mark.size());
}

bool Chunks::append_to(std::string& text) {
  if (done()) return false;
  const Index start = std::ssize(text);
  text += std::exchange(rest_, {});
  while (std::ssize(text) - start <= Table::most_row_bytes) {
    const std::size_t before = text.size();
    text.resize(before + chunk_bytes);
    const Index count = stream_.read(std::span(text).subspan(before));
    if (count < chunk_bytes) {
      stream_.finish();
      ended_ = true;
      text.resize(before + count);
      if (std::ssize(text) > start && text.back() != '\n') text += '\n';
      return std::ssize(text) > start;
    }
    // The last byte is left out of the search, as it could be the first half of a CRLF.
    const std::size_t found = std::string_view(text).substr(before, count - 1).find_last_of("\r\n");
    if (found == std::string_view::npos) continue;
    const std::size_t end = before + found + (text.compare(before + found, 2, "\r\n") == 0 ? 2 : 1);
    rest_ = text.substr(end);
    text.resize(end);
    return true;
  }
  refuse(stream_.path(), "the line that holds byte {} passes the limit of {} bytes",
         stream_.position(), Table::most_row_bytes);
}

}  // namespace lamina::data
