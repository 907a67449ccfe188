#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "data/table/layout.h"
#include "data/table/table_state.h"

namespace lamina::data {

/// The rows of one chunk of text, with all done to them that needs no other chunk.
struct ParsedChunk {
  /// A cell that is neither empty nor a plain number.
  struct Spelt {
    Index cell;       ///< Its place in `cells`.
    std::size_t end;  ///< Where it ends in `spellings`.
  };

  std::vector<double> cells;
  std::vector<Index> lines;  ///< Of each row.
  std::vector<Spelt> spelt;
  std::string spellings;
  Index blank_rows = 0;
  TextPosition end;     ///< Short of the text's end if that is inside quotes,
  Index open_cell = 0;  ///< in this cell.
};

/// Turns chunks of a text file into a table.
class TableBuilder {
 public:
  TableBuilder(const std::filesystem::path& source, TextLayout layout, const TableOptions& options);

  /// The columns whose numbers still keep their spelling, since they may prove to be categories.
  [[nodiscard]] const std::vector<char>& verbatim() const { return verbatim_; }

  /// Any number of threads may parse, even while another appends.
  void parse(const std::string& text, TextPosition start, const std::vector<char>& verbatim,
             ParsedChunk& chunk) const;
  /// `lines_before` is added to the chunk's line numbers.
  void append(ParsedChunk& chunk, Index lines_before);

  Table finish() &&;

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using CellsBySpelling = std::unordered_map<std::string, double, Hash, std::equal_to<>>;

  void check_size(const RowSplitter& row) const;
  double cell_for(std::string_view spelling, Index col, Index line);
  [[nodiscard]] bool is_padded_value(std::string_view spelling) const {
    return !padded_values_.empty() && padded_values_.contains(spelling);
  }
  [[nodiscard]] bool repeats_header(const RowSplitter& row) const;
  [[nodiscard]] bool is_total(Index row, Index first_col) const;
  void drop_totals();

  std::filesystem::path source_;
  TextLayout layout_;
  std::vector<char> marks_;
  std::vector<std::string> missing_keys_;
  std::vector<double> missing_numbers_;

  TableState table_;
  std::vector<char> verbatim_;
  std::vector<CellsBySpelling> known_;
  std::vector<std::string> values_;
  std::set<std::string, std::less<>> padded_values_;  // They keep their spelling in any column.
  Index blank_rows_ = 0;
};

}  // namespace lamina::data
