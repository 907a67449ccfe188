#include "data/schema/census.h"

namespace lamina::data {
namespace {

/// NaN unless the cell is a number with no unit.
double bare_number(const TableState& table, double cell, Index col) {
  if (!std::isnan(cell) || text_in(cell) < 0) return cell;
  const Text& text = table.texts[col][text_in(cell)];
  return text.is_bare_number() ? text.value : NAN;
}

void count_texts(const std::vector<Text>& texts, Census& census) {
  std::map<std::string, Census::Count> units;
  for (const Text& text : texts) {
    if (text.kind == Text::Kind::placeholder) continue;
    if (!std::isnan(text.value) && text.unit.empty()) {
      census.numbers += text.cells;
      continue;
    }
    census.words = {census.words.cells + text.cells, census.words.distinct + 1};
    if (text.kind == Text::Kind::date) census.dates += text.cells;
    if (text.unit.empty()) continue;
    Census::Count& count = units[text.unit];
    count = {count.cells + text.cells, count.distinct + 1};
    if (count.cells <= census.with_unit.cells) continue;
    census.unit = text.unit;
    census.with_unit = count;
  }
}

}  // namespace

std::vector<Census> take_census(const TableState& table) {
  const Cells& cells = table.cells;
  std::vector<Index> plain(cells.cols());
  for (Index row = 0; row < cells.rows(); ++row) {
    const double* values = cells.row(row);
    for (Index col = 0; col < std::ssize(plain); ++col)
      plain[col] += std::isnan(values[col]) ? 0 : 1;
  }
  std::vector<Census> columns(cells.cols());
  for (Index col = 0; col < cells.cols(); ++col) {
    Census& census = columns[col];
    census.numbers = plain[col];
    count_texts(table.texts[col], census);
    const double start = std::floor(bare_number(table, cells.row(0)[col], col));
    // The cells after the last number are those of a footer.
    census.counts_rows = census.numbers > cells.rows() / 2;
    for (Index row = 0; row < census.numbers && census.counts_rows; ++row)
      census.counts_rows =
          bare_number(table, cells.row(row)[col], col) - start == static_cast<double>(row);
  }
  return columns;
}

std::map<double, Index> count_numbers(const TableState& table, Index col, Index most) {
  std::map<double, Index> counts;
  for (Index row = 0; row < table.cells.rows() && std::ssize(counts) <= most; ++row) {
    const double number = bare_number(table, table.cells.row(row)[col], col);
    if (!std::isnan(number)) ++counts[number];
  }
  return counts;
}

}  // namespace lamina::data
