#include "data/table/row_splitter.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "data/file_errors.h"
#include "data/table/spelling.h"
#include "lamina/table.h"

namespace lamina::data {

RowSplitter::RowSplitter(std::filesystem::path source, const std::string& text, char separator,
                         TextPosition start)
    : source_(std::move(source)), text_(text), separator_(separator), start_(start), next_(start) {
  // Unless it is strict, libcsv lets a stray quote swallow the rows up to the next one.
  csv_init(&parser_, CSV_STRICT);
  csv_set_delim(&parser_, separator);
  csv_set_blk_size(&parser_, 64 << 10);
}

RowSplitter::~RowSplitter() { csv_free(&parser_); }

void RowSplitter::read_numbers(std::span<const char> marks) {
  marks_ = marks;
  numbers_.resize(marks.size());
  cells_.resize(marks.size());
}

bool RowSplitter::next() {
  start_ = next_;
  size_ = 0;
  unquoted_.clear();
  ends_.clear();
  if (next_.offset == text_.size()) return false;
  const std::string_view line = take_line();
  if (line.contains('"')) return parse(line);
  cut(line.substr(0, line.size() - (line.ends_with("\r\n") ? 2 : 1)));
  return true;
}

bool RowSplitter::blank() const {
  return ends_.size() != 1 && std::ranges::all_of(cells(), &std::string_view::empty);
}

std::string_view RowSplitter::take_line() {
  const char* first = text_.c_str() + next_.offset;
  std::size_t size = std::strcspn(first, "\r\n");
  if (first[size] == '\0')
    refuse(source_, "line {} holds a NUL byte, which no text in UTF-8 does", next_.line);
  size += first[size] == '\r' && first[size + 1] == '\n' ? 2 : 1;
  next_ = {next_.offset + size, next_.line + 1};
  return {first, size};
}

void RowSplitter::cut(std::string_view line) {
  const char* first = line.data();
  const char* last = first + line.size();
  for (first = cut_numbers(first, last); first <= last;) {
    const char* end = std::find(first, last, separator_);
    add_cell({first, end});
    first = cut_numbers(end + 1, last);
  }
}

// Flattened and on local copies, so that the loop keeps everything in registers.
[[gnu::flatten]] const char* RowSplitter::cut_numbers(const char* first, const char* last) {
  const std::span marks = marks_;
  const char separator = separator_;
  std::string_view* cells = cells_.data();
  double* numbers = numbers_.data();
  std::size_t col = size_;
  for (; col < marks.size() && first < last && marks[col] != separator; ++col) {
    const char* end = take_number(first, last, marks[col], numbers[col]);
    if (end == first || (end != last && *end != separator) || end - first > Table::most_cell_bytes)
      break;
    cells[col] = {first, end};
    first = end + 1;
  }
  size_ = col;
  return first;
}

void RowSplitter::add_cell(std::string_view text) {
  const std::size_t col = size_++;
  check_cells(size_);
  check_bytes(text.size(), size_);
  if (col == cells_.size()) cells_.emplace_back();
  cells_[col] = trimmed(text);
  if (col < marks_.size()) numbers_[col] = plain_number(cells_[col], marks_[col]).value_or(NAN);
}

bool RowSplitter::parse(std::string_view line) {
  for (feed(line); parser_.quoted != 0; feed(take_line())) {
    if (next_.offset == text_.size()) return false;
  }
  std::size_t first = 0;
  for (const std::size_t end : ends_) {
    add_cell(std::string_view(unquoted_).substr(first, end - first));
    first = end;
  }
  return true;
}

void RowSplitter::feed(std::string_view line) {
  const auto on_cell = [](void* bytes, std::size_t size, void* splitter) {
    auto& self = *static_cast<RowSplitter*>(splitter);
    self.ends_.push_back(self.unquoted_.append(static_cast<char*>(bytes), size).size());
  };
  const auto consume = [&](std::string_view part) {
    line.remove_prefix(csv_parse(&parser_, part.data(), part.size(), on_cell, nullptr, this));
  };
  for (consume(line); !line.empty(); consume(line)) {
    if (csv_error(&parser_) != CSV_EPARSE) throw std::bad_alloc();
    if (parser_.quoted != 0) {
      refuse(source_,
             "line {}, column {}: text follows the quote that ends this cell; close the cell "
             "with a quote, and double any quote inside it",
             start_.line, open_cell());
    }
    // A quote within a bare cell, as in 5" disk, can only be text.
    csv_set_opts(&parser_, 0);
    consume(line.substr(0, 1));
    csv_set_opts(&parser_, CSV_STRICT);
  }
  check_cells(ends_.size());
  check_bytes(parser_.entry_pos, open_cell());
}

void RowSplitter::check_cells(std::size_t cells) const {
  if (std::cmp_less_equal(cells, Table::most_columns)) return;
  refuse(source_, "line {} has more than {} columns, which is the limit", start_.line,
         Table::most_columns);
}

void RowSplitter::check_bytes(std::size_t bytes, std::size_t column) const {
  if (std::cmp_less_equal(bytes, Table::most_cell_bytes)) return;
  refuse(source_,
         "line {}, column {}: the cell passes the limit of {} bytes; is a closing quote missing?",
         start_.line, column, Table::most_cell_bytes);
}

}  // namespace lamina::data
