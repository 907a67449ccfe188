#include "data/table/table_builder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/figures.h"
#include "lamina/schema.h"

namespace lamina::data {

TableBuilder::TableBuilder(const std::filesystem::path& source, TextLayout layout,
                           const TableOptions& options)
    : source_(source),
      layout_(std::move(layout)),
      table_(source.string(), layout_.cols()),
      verbatim_(layout_.codes),
      known_(layout_.cols()),
      values_(options.values) {
  for (const NumberStyle style : layout_.numbers) marks_.push_back(style.plain_mark());
  table_.set_names(layout_.names);
  table_.remarks = layout_.remarks;
  table_.dates = options.dates;
  table_.missing = options.missing;
  // So narrow a table may be all labels, with or without an index.
  if (layout_.cols() <= 2) std::ranges::fill(verbatim_, 1);
  for (const auto* columns : {&options.targets, &options.categorical}) {
    for (const std::string& column : *columns) {
      if (const auto col = table_.named_or_at(column)) verbatim_[*col] = 1;
    }
  }
  for (const std::string& value : values_) {
    if (is_padded_number(value)) padded_values_.insert(value);
  }
  for (const std::string& spelling : options.missing) {
    missing_keys_.push_back(folded(spelling).value_or(""));
    if (const auto number = plain_number(spelling, '.')) missing_numbers_.push_back(*number);
  }
}

void TableBuilder::check_size(const RowSplitter& row) const {
  const std::span cells = row.cells();
  const Index cols = layout_.cols();
  if (std::ssize(cells) >= cols &&
      std::ranges::all_of(cells.subspan(cols), &std::string_view::empty))
    return;
  refuse(source_, "line {}, column {}: the row has {}, but the table has {} columns",
         row.position().line, std::min(std::ssize(cells), cols) + 1,
         counted(std::ssize(cells), "cell"), cols);
}

/// As in files that were joined end to end.
bool TableBuilder::repeats_header(const RowSplitter& row) const {
  return layout_.names.size() > 1 && std::isnan(row.numbers().front()) &&
         std::ranges::equal(layout_.names, row.cells().first(layout_.names.size()));
}

void TableBuilder::parse(const std::string& text, TextPosition start,
                         const std::vector<char>& verbatim, ParsedChunk& chunk) const {
  chunk.cells.clear();
  chunk.lines.clear();
  chunk.spelt.clear();
  chunk.spellings.clear();
  chunk.blank_rows = 0;
  RowSplitter row(source_, text, layout_.separator, start);
  row.read_numbers(marks_);
  while (row.next()) {
    if (row.blank()) {
      ++chunk.blank_rows;
      continue;
    }
    check_size(row);
    if (repeats_header(row)) continue;
    chunk.lines.push_back(row.position().line);
    const Index first = std::ssize(chunk.cells);
    const std::span numbers = row.numbers();
    chunk.cells.insert(chunk.cells.end(), numbers.begin(), numbers.end());
    for (Index col = 0; col < std::ssize(numbers); ++col) {
      if (!std::isnan(numbers[col]) && verbatim[col] == 0 && !is_padded_value(row.cells()[col]))
        continue;
      chunk.cells[first + col] = gap_cell;
      if (const std::string_view spelling = row.cells()[col]; !spelling.empty())
        chunk.spelt.push_back({first + col, chunk.spellings.append(spelling).size()});
    }
  }
  for (const double missing : missing_numbers_)
    std::ranges::replace(chunk.cells, missing, gap_cell);
  chunk.end = row.position();
  chunk.open_cell = row.open_cell();
}

void TableBuilder::append(ParsedChunk& chunk, Index lines_before) {
  const Index first_row = table_.cells.rows();
  for (Index row = 0; row < std::ssize(chunk.lines); ++row)
    table_.note_line(first_row + row, lines_before + chunk.lines[row]);
  std::size_t first = 0;
  for (const auto& [cell, end] : chunk.spelt) {
    const Index row = cell / layout_.cols();
    chunk.cells[cell] = cell_for(std::string_view(chunk.spellings).substr(first, end - first),
                                 cell % layout_.cols(), lines_before + chunk.lines[row]);
    first = end;
  }
  table_.cells.append(chunk.cells);
  blank_rows_ += chunk.blank_rows;
}

double TableBuilder::cell_for(std::string_view spelling, Index col, Index line) {
  std::vector<Text>& texts = table_.texts[col];
  auto known = known_[col].find(spelling);
  if (known == known_[col].end()) {
    Text text = interpret_at(source_, line, col, spelling, layout_.numbers[col]);
    const bool is_gap = text.kind == Text::Kind::gap ||
                        std::ranges::count(missing_keys_, text.key) > 0 ||
                        std::ranges::count(missing_numbers_, text.value) > 0;
    if (layout_.numbers[col].decimal == ',' && text.kind == Text::Kind::number &&
        spelling.contains('.'))
      table_.grouping_points = true;
    if (!is_gap && text.is_bare_number() && verbatim_[col] == 0 && !is_padded_value(spelling))
      return text.value;
    known = known_[col].emplace(spelling, is_gap ? gap_cell : text_cell(std::ssize(texts))).first;
    if (!is_gap) texts.push_back(std::move(text));
    if (std::ssize(texts) > Column::most_categories) verbatim_[col] = 0;
  }
  if (const Index text = text_in(known->second); text >= 0) ++texts[text].cells;
  return known->second;
}

/// Whether a row starts with a word for sums that no other row has.
bool TableBuilder::is_total(Index row, Index first_col) const {
  constexpr std::array<std::string_view, 5> words = {"totals", "total:", "sum", "average", "mean"};
  const double cell = table_.cells.row(row)[first_col];
  if (!std::isnan(cell)) return false;
  const Text& word = table_.texts[first_col][text_in(cell)];
  const std::string key = word.key + ' ';
  return word.cells == 1 && std::ranges::count(values_, word.spelling) == 0 &&
         (key.starts_with("total ") || key.starts_with("grand total ") ||
          std::ranges::count(words, word.key) > 0);
}

/// Spreadsheets often end in rows of sums, with notes of one cell below them.
void TableBuilder::drop_totals() {
  constexpr Index most_footer_rows = 8;
  const auto is_filled = [](double cell) { return !std::isnan(cell) || text_in(cell) >= 0; };
  const Index rows = table_.cells.rows();
  Index kept = rows;
  for (Index row = rows - 1; row >= std::max<Index>(2, rows - most_footer_rows); --row) {
    const std::span cells(table_.cells.row(row), layout_.cols());
    const auto first = std::ranges::find_if(cells, is_filled);
    if (cells.size() == 1 || first == cells.end()) break;
    if (is_total(row, first - cells.begin())) {
      kept = row;
    } else if (!std::isnan(*first) || std::ranges::count_if(cells, is_filled) > 1) {
      break;
    }
  }
  if (kept == rows) return;

  table_.remarks.push_back(fmt::format("skipped the last {}, as totals from {}",
                                       counted(rows - kept, "row"), table_.place(kept, 0)));
  for (Index row = rows - 1; row >= kept; --row) {
    for (Index col = 0; col < layout_.cols(); ++col) {
      const double cell = table_.cells.row(row)[col];
      if (!std::isnan(cell) || text_in(cell) < 0) continue;
      std::vector<Text>& texts = table_.texts[col];
      if (--texts[text_in(cell)].cells == 0) texts.pop_back();
    }
  }
  table_.cells.resize(kept);
}

Table TableBuilder::finish() && {
  if (table_.cells.rows() == 0)
    refuse(source_, "has {}no rows", layout_.names.empty() ? "" : "a header, but ");
  drop_totals();
  if (blank_rows_ > 0) table_.remarks.push_back("skipped " + counted(blank_rows_, "empty row"));
  return TableState::share(std::move(table_));
}

}  // namespace lamina::data
