#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "data/crowding.h"
#include "data/table/table_state.h"
#include "lamina/table.h"

namespace lamina {
namespace data {
namespace {

/// Gives a table the texts of one column, in the order in which its rows first use them.
class ColumnTexts {
 public:
  ColumnTexts(const ColumnView& column, Index col, TableState& table)
      : column_(&column), col_(col), table_(&table), cells_(column.texts.size()) {}

  double cell_for(double position, Index row) {
    if (!(position >= 0 && position < static_cast<double>(cells_.size())) ||
        position != std::floor(position)) {
      refuse(table_->source, "{}: there is no text at position {}", table_->place(row, col_),
             position);
    }
    const auto which = static_cast<std::size_t>(position);
    if (!cells_[which]) cells_[which] = read(column_->texts[which], row);
    const double cell = *cells_[which];
    if (std::isnan(cell) && text_in(cell) >= 0) ++table_->texts[col_][text_in(cell)].cells;
    return cell;
  }

 private:
  double read(const std::string& spelling, Index row) {
    std::optional<Text> text = interpret(column_->verbatim ? spelling : trimmed(spelling), {});
    if (!text) refuse(table_->source, "{} is not UTF-8", table_->place(row, col_));
    if (column_->verbatim && !spelling.empty()) text = Text{spelling, text->key};
    if (text->kind == Text::Kind::gap) return gap_cell;
    if (text->is_bare_number() && !is_padded_number(text->spelling)) return text->value;
    std::vector<Text>& texts = table_->texts[col_];
    texts.push_back(std::move(*text));
    return text_cell(std::ssize(texts) - 1);
  }

  const ColumnView* column_;
  Index col_;
  TableState* table_;
  std::vector<std::optional<double>> cells_;  // For each of the column's texts, once it is read.
};

}  // namespace
}  // namespace data

Table make_table(std::span<const ColumnView> columns, Index rows, std::string source) {
  require(rows > 0 && !columns.empty(), "{} has {} rows of {} columns, so no values", source, rows,
          columns.size());
  TableState table(std::move(source), std::ssize(columns));
  std::vector<data::ColumnTexts> texts;
  std::vector<std::string> names;
  for (const auto& [col, column] : std::views::enumerate(columns)) {
    require(column.values != nullptr, "column {} of {} points to nothing", col, table.source);
    require(data::folded(column.name).has_value(), "the name of column {} of {} is not UTF-8", col,
            table.source);
    texts.emplace_back(column, col, table);
    names.push_back(column.name);
  }
  if (!std::ranges::all_of(names, &std::string::empty)) table.set_names(std::move(names));

  table.cells.resize(rows);
  for (Index row = 0; row < rows; ++row) {
    double* cells = table.cells.row(row);
    for (const auto& [col, column] : std::views::enumerate(columns)) {
      const double value = column.values[row * column.stride];
      const bool is_text = !column.texts.empty() && !std::isnan(value);
      cells[col] = is_text ? texts[col].cell_for(value, row) : data::number_cell(value);
    }
  }
  return TableState::share(std::move(table));
}

bool would_blur(double least, double most) { return least < most && data::is_crowded(least, most); }

}  // namespace lamina
