#include "data/schema/column_reader.h"

#include <algorithm>
#include <array>

namespace lamina::data {
namespace {

double seconds_in(const Text& text, DateOrder order) {
  const auto [day_first, month_first, usually_day_first] = text.date;
  if (order == DateOrder::unknown)
    return day_first == month_first || usually_day_first ? day_first : NAN;
  return order == DateOrder::day_first ? day_first : month_first;
}

/// A bare number among such units could be in them or not: 0.4 beside 40%, or 850 beside 1.2k.
bool multiplies(std::string_view unit) {
  constexpr std::array<std::string_view, 8> units = {"%", "‰", "k", "m", "mn", "mio", "b", "bn"};
  return std::ranges::count(units, unit) > 0;
}

}  // namespace

std::string category_key(const std::string& spelling, bool exact) {
  return exact || is_padded_number(spelling) ? spelling : value_key(spelling, false);
}

std::string value_key(const std::string& spelling, bool exact) {
  if (exact && !is_padded_number(spelling)) return spelling;
  std::string key = folded(spelling).value_or(spelling);
  constexpr double most_exact = 0x1p53;
  const auto number = typed_number(key, '.');
  if (number && std::abs(*number) < most_exact) return fmt::to_string(*number + 0.0);  // No -0.
  if (key.size() > 1 && key.ends_with('.')) key.pop_back();
  return key;
}

DateOrder shown_order(const TableState& table, Index position) {
  if (table.dates != DateOrder::unknown) return table.dates;
  for (const Text& text : table.texts[position]) {
    if (text.kind != Text::Kind::date) continue;
    if (std::isnan(text.date.month_first)) return DateOrder::day_first;
    if (std::isnan(text.date.day_first)) return DateOrder::month_first;
  }
  return DateOrder::unknown;
}

ColumnReader::ColumnReader(const TableState& table, Index position, const Column& column,
                           bool exact_text)
    : table_(&table),
      position_(position),
      numeric_(column.kind == Column::Kind::number),
      takes_bare_(numeric_ && !multiplies(column.unit)),
      column_(&column),
      exact_text_(exact_text) {
  for (Index index = 0; index < std::ssize(column.categories); ++index)
    category_of_key_.emplace(category_key(column.categories[index], exact_text), index);
  for (Index index = 0; index < std::ssize(column.categories); ++index) {
    if (is_padded_number(column.categories[index]))
      category_of_key_.emplace(value_key(column.categories[index], exact_text), index);
  }
  const DateOrder shown = shown_order(table, position);
  for (const Text& text : table.texts[position]) {
    double value = unreadable;
    if (numeric_) {
      value = number_in(text);
    } else if (column.kind == Column::Kind::category) {
      value = category_of(text.spelling);
    } else if (const double seconds =
                   seconds_in(text, shown == DateOrder::unknown ? column.order : shown);
               !std::isnan(seconds)) {
      value = seconds;
    }
    const bool is_category = column.kind == Column::Kind::category && value != unseen &&
                             (!text.is_na() || std::ranges::contains(column.categories, "NA"));
    of_text_.push_back(text.kind == Text::Kind::placeholder && !is_category ? NAN : value);
  }
}

double ColumnReader::number_in(const Text& text) const {
  const bool fits =
      text.kind == Text::Kind::number && std::abs(text.value) <= FLT_MAX &&
      (text.unit.empty() ? takes_bare_ || text.value == 0 : text.unit == column_->unit);
  return fits ? text.value : unreadable;
}

double ColumnReader::category_of(const std::string& spelling) const {
  auto found = category_of_key_.find(category_key(spelling, exact_text_));
  if (found == category_of_key_.end())
    found = category_of_key_.find(value_key(spelling, exact_text_));
  return found == category_of_key_.end() ? unseen : found->second;
}

double ColumnReader::read_other(double cell, Index row) {
  if (std::isnan(cell)) {
    const Index text = text_in(cell);
    if (text < 0) return NAN;
    if (of_text_[text] == unreadable) refuse(row, fault_of(&table_->texts[position_][text]));
    return of_text_[text];
  }
  if (numeric_ && cell == 0) return 0;
  if (column_->kind != Column::Kind::category) refuse(row, fault_of(nullptr));
  const auto [known, added] = category_of_number_.try_emplace(cell);
  if (added) known->second = category_of(fmt::to_string(cell));
  return known->second;
}

/// `text` is null for a plain number.
std::string ColumnReader::fault_of(const Text* text) const {
  if (!numeric_) {
    if (text == nullptr || text->kind != Text::Kind::date)
      return "is not a date, as the rest of the column is; correct it, or leave the column out "
             "(see --missing, --ignore)";
    if (std::isnan(text->date.day_first) || std::isnan(text->date.month_first))
      return "has its day and month the other way round from the rest of the column";
    return "could have the day or the month first (see --dates)";
  }
  if (text == nullptr || text->is_bare_number()) {
    return takes_bare_
               ? "is beyond the range of float32"
               : "may or may not be in " + column_->unit + ", as the column is; write it so";
  }
  if (text->kind == Text::Kind::doubtful)
    return "could hold a decimal mark or part thousands (see --decimal)";
  return fmt::format(
      "is not a number{}; correct it, make the column categorical or leave it "
      "out (see --missing, --categorical, --ignore)",
      column_->unit.empty() ? "" : " in " + column_->unit);
}

std::vector<ColumnReader> readers_for(const Table& table, std::span<const Index> positions,
                                      std::span<const Column> columns, bool exact_text) {
  std::vector<ColumnReader> readers;
  readers.reserve(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i)
    readers.emplace_back(TableState::of(table), positions[i], columns[i], exact_text);
  return readers;
}

}  // namespace lamina::data
