#pragma once

#include <csv.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lamina/matrix.h"

namespace lamina::data {

/// A place in a text: a byte, and the number of the line that starts there.
struct TextPosition {
  std::size_t offset = 0;
  Index line = 1;
};

/// Parts text into rows of cells, unquoted and trimmed. libcsv parses every row that has a quote.
/// Any other is just cut at its separators, which is several times faster.
class RowSplitter {
 public:
  /// `text` must end with a line end, and outlive this.
  RowSplitter(std::filesystem::path source, const std::string& text, char separator,
              TextPosition start = {});
  RowSplitter(const RowSplitter&) = delete;
  RowSplitter& operator=(const RowSplitter&) = delete;
  ~RowSplitter();

  /// From now on, reads the plain numbers among the first cells, each with its own decimal mark.
  /// That finds where most cells end at no further cost. The marks must outlive this.
  void read_numbers(std::span<const char> marks);

  /// Moves to the next row. False at the end of the text, or at a row that it leaves inside quotes.
  bool next();

  /// Good until the next row.
  [[nodiscard]] std::span<const std::string_view> cells() const { return {cells_.data(), size_}; }
  /// One for each mark, as far as the row has cells: NaN where that is no plain number.
  [[nodiscard]] std::span<const double> numbers() const { return numbers_; }
  /// Whether the row is only spaces and separators. A lone "" is a gap in a table of one column.
  [[nodiscard]] bool blank() const;
  /// Where the row starts or, after the last, where the unread text does.
  [[nodiscard]] TextPosition position() const { return start_; }
  /// The cell, from 1, in which the text ended.
  [[nodiscard]] Index open_cell() const { return std::ssize(ends_) + 1; }

 private:
  /// With its line end.
  std::string_view take_line();
  void cut(std::string_view line);
  /// Takes cells for as long as they are plain numbers, and returns where the next one starts.
  const char* cut_numbers(const char* first, const char* last);
  void add_cell(std::string_view text);
  bool parse(std::string_view line);
  void feed(std::string_view line);
  void check_cells(std::size_t cells) const;
  void check_bytes(std::size_t bytes, std::size_t column) const;

  std::filesystem::path source_;
  const std::string& text_;
  char separator_;
  TextPosition start_;
  TextPosition next_;
  std::vector<std::string_view> cells_;  // Room for them: the row has the first `size_`.
  std::size_t size_ = 0;
  std::span<const char> marks_;
  std::vector<double> numbers_;

  csv_parser parser_ = {};
  std::string unquoted_;           // The cells that libcsv has given, end to end,
  std::vector<std::size_t> ends_;  // and where each ends.
};

}  // namespace lamina::data
