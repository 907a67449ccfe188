// Each thread takes the next chunk, parses it as if it began with a row, and appends it in its
// turn. Where a quoted cell proves to run on from the chunk before, or where parsing failed and the
// message needs its true line, the chunk is parsed again in that turn.

#include "data/table/text_table.h"

#include <omp.h>

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "data/table/chunks.h"
#include "data/table/table_builder.h"

namespace lamina::data {
namespace {

// Reading and appending take turns, and can keep about this many threads busy.
constexpr int most_reading_threads = 8;

/// One chunk, or more where the lines are so long that it holds too few to judge by.
std::string read_head(Chunks& chunks) {
  constexpr Index enough_lines = 8;
  std::string head;
  while (chunks.append_to(head) && std::ssize(head) < Table::most_row_bytes / 4 &&
         std::ranges::count(head, head.back()) < enough_lines) {
  }
  return head;
}

class TextReader {
 public:
  TextReader(const std::filesystem::path& source, Chunks& chunks, TableBuilder& builder)
      : source_(source), chunks_(chunks), builder_(builder) {}

  void read(const std::string& head, TextPosition body, int threads) {
    ParsedChunk parsed;
    line_ = body.line;
    append_afresh(head.substr(body.offset), parsed);
    if (!chunks_.done()) {
      std::vector<std::jthread> others;
      for (int other = 1; other < threads; ++other) others.emplace_back([this] { work(); });
      work();
    }
    if (failure_) std::rethrow_exception(failure_);
    if (!open_row_.empty())
      refuse(source_, "line {}, column {}: its quote is never closed", line_, open_cell_);
  }

 private:
  void work() {
    std::string text;
    ParsedChunk parsed;
    try {
      for (std::vector<char> verbatim = verbatim_now(); const auto ticket = take(text);) {
        const bool whole = try_to_parse(text, verbatim, parsed);
        std::unique_lock lock(appending_);
        turn_passed_.wait(lock, [&] { return turn_ == *ticket || failure_; });
        if (failure_) return;
        if (whole && open_row_.empty()) {
          append(text, parsed, line_);
        } else {
          append_afresh(open_row_ + text, parsed);
        }
        verbatim = builder_.verbatim();
        ++turn_;
        turn_passed_.notify_all();
      }
    } catch (...) {
      const std::scoped_lock lock(appending_);
      if (!failure_) failure_ = std::current_exception();
      turn_passed_.notify_all();
    }
  }

  std::vector<char> verbatim_now() {
    const std::scoped_lock lock(appending_);
    return builder_.verbatim();
  }

  /// Reads the next chunk, and returns its turn.
  std::optional<Index> take(std::string& text) {
    const std::scoped_lock lock(reading_);
    text.clear();
    return chunks_.append_to(text) ? std::optional(tickets_++) : std::nullopt;
  }

  bool try_to_parse(const std::string& text, const std::vector<char>& verbatim,
                    ParsedChunk& parsed) const {
    try {
      builder_.parse(text, {0, 0}, verbatim, parsed);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void append_afresh(const std::string& text, ParsedChunk& parsed) {
    builder_.parse(text, {0, line_}, builder_.verbatim(), parsed);
    append(text, parsed, 0);
  }

  void append(const std::string& text, ParsedChunk& parsed, Index lines_before) {
    builder_.append(parsed, lines_before);
    line_ = lines_before + parsed.end.line;
    open_row_ = text.substr(parsed.end.offset);
    open_cell_ = parsed.open_cell;
    if (std::ssize(open_row_) > Table::most_row_bytes) {
      refuse(source_, "the row at line {} passes the limit of {} bytes", line_,
             Table::most_row_bytes);
    }
  }

  const std::filesystem::path& source_;

  std::mutex reading_;  // For what follows.
  Chunks& chunks_;
  Index tickets_ = 0;

  std::mutex appending_;  // For what follows.
  std::condition_variable turn_passed_;
  TableBuilder& builder_;
  Index turn_ = 0;
  Index line_ = 1;        // Of the next row to append.
  std::string open_row_;  // As much of that row as has come, if its chunk ended inside quotes.
  Index open_cell_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

Table read_text_table(InputStream& stream, std::string start, const TableOptions& options) {
  require(options.threads >= 0, "a table cannot be read on {} threads", options.threads);
  const int threads =
      std::min(options.threads > 0 ? options.threads : omp_get_max_threads(), most_reading_threads);
  Chunks chunks(stream, std::move(start));
  const std::string head = read_head(chunks);
  const TextLayout layout = find_layout(stream.path(), head, options);
  TableBuilder builder(stream.path(), layout, options);
  TextReader(stream.path(), chunks, builder).read(head, layout.body, threads);
  return std::move(builder).finish();
}

}  // namespace lamina::data
