#include "lamina/table.h"

#include <algorithm>
#include <iterator>

#include "base/names.h"
#include "data/table/table_state.h"

namespace lamina {

void TableState::set_names(std::vector<std::string> names) {
  names_ = std::move(names);
  for (Index col = 0; col < std::ssize(names_); ++col) {
    if (!names_[col].empty()) by_key_[data::folded(names_[col]).value()].push_back(col);
  }
}

std::optional<Index> TableState::named(std::string_view name) const {
  const auto alike = by_key_.find(data::folded(name).value_or(""));
  if (alike == by_key_.end()) return std::nullopt;
  std::vector<Index> found;
  std::ranges::copy_if(alike->second, std::back_inserter(found),
                       [&](Index col) { return names_[col] == name; });
  if (found.empty()) found = alike->second;
  if (found.size() > 1) {
    data::refuse(source, "the columns at positions {} and {} are both named {}; rename one",
                 found[0], found[1], data::quoted_excerpt(name));
  }
  return found.front();
}

std::optional<Index> TableState::named_or_at(std::string_view name_or_position) const {
  if (const auto col = named(name_or_position)) return col;
  const auto position = parse_number<Index>(data::trimmed(name_or_position));
  return position && *position >= 0 && *position < cells.cols() ? position : std::nullopt;
}

std::string TableState::list_names() const {
  constexpr std::size_t most_listed = 12;
  if (names_.empty()) {
    return fmt::format("it was read with no header, and has the positions 0 to {} (see --header)",
                       cells.cols() - 1);
  }
  std::string list = "it has";
  for (std::size_t col = 0; col < std::min(names_.size(), most_listed); ++col)
    list += (col == 0 ? " " : ", ") + data::quoted_excerpt(names_[col]);
  if (names_.size() == 1) return list + " alone (see --separator)";
  if (names_.size() > most_listed) list += fmt::format(" and {} more", names_.size() - most_listed);
  return list;
}

void TableState::note_line(Index row, Index line) {
  if (landmarks_.empty() || line - row != landmarks_.back().line - landmarks_.back().row)
    landmarks_.push_back({row, line});
}

std::string TableState::place(Index row, Index col) const {
  if (landmarks_.empty()) return fmt::format("row {}, column {}", row, col);
  const Landmark& mark = *std::prev(std::ranges::upper_bound(landmarks_, row, {}, &Landmark::row));
  return fmt::format("line {}, column {}{}", mark.line + row - mark.row, col + 1,
                     name(col).empty() ? "" : " (" + data::quoted_excerpt(name(col)) + ")");
}

std::string TableState::spelling(Index row, Index col) const {
  const double cell = cells.row(row)[col];
  if (!std::isnan(cell)) return fmt::to_string(cell);
  return data::text_in(cell) < 0 ? "" : texts[col][data::text_in(cell)].spelling;
}

void TableState::refuse_cell(Index row, Index col, std::string_view fault) const {
  const std::string text = spelling(row, col);
  data::refuse(source, "{}: {} {}", place(row, col),
               text.empty() ? "a gap" : data::quoted_excerpt(text), fault);
}

Table::Table(MatrixView values, std::string source) {
  require(
      values.memory == Memory::host && values.data != nullptr && values.rows > 0 && values.cols > 0,
      "a Table needs some values in host memory");
  state_ = std::make_shared<TableState>(std::move(source), values.cols);
  state_->cells.resize(values.rows);
  for (Index row = 0; row < values.rows; ++row) {
    const float* first = values.slice(row, 1).data;
    std::transform(first, first + values.cols, state_->cells.row(row), data::number_cell);
  }
}

Index Table::rows() const { return state_->cells.rows(); }
Index Table::cols() const { return state_->cells.cols(); }
const std::vector<std::string>& Table::names() const { return state_->names(); }
const Remarks& Table::remarks() const { return state_->remarks; }

Index Table::find(std::string_view name_or_position) const {
  const auto col = state_->named_or_at(name_or_position);
  if (!col) {
    fail(ErrorKind::invalid_argument, "{} has no column {}; {}", state_->source,
         data::quoted_excerpt(name_or_position), state_->list_names());
  }
  return *col;
}

namespace {

void require_cell(const Table& table, Index row, Index col) {
  require(row >= 0 && row < table.rows() && col >= 0 && col < table.cols(),
          "a table of {} x {} has no row {}, column {}", table.rows(), table.cols(), row, col);
}

}  // namespace

double Table::number(Index row, Index col) const {
  require_cell(*this, row, col);
  const double cell = state_->cells.row(row)[col];
  if (!std::isnan(cell) || data::text_in(cell) < 0) return cell;
  const data::Text& text = state_->texts[col][data::text_in(cell)];
  return text.is_bare_number() ? text.value : NAN;
}

std::string Table::text(Index row, Index col) const {
  require_cell(*this, row, col);
  return state_->spelling(row, col);
}

}  // namespace lamina
