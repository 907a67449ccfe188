#include "data/table/layout.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "base/figures.h"
#include "base/names.h"
#include "data/file_errors.h"

namespace lamina::data {
namespace {

constexpr std::size_t most_sampled_rows = 1000;

struct SampledRow {
  TextPosition position;
  std::vector<std::string> cells;

  [[nodiscard]] Index size() const { return std::ssize(cells); }
  /// Its size without the empty cells at its end.
  [[nodiscard]] Index extent() const {
    Index end = size();
    while (end > 0 && cells[end - 1].empty()) --end;
    return end;
  }
  [[nodiscard]] bool is_comment() const { return cells.front().starts_with('#'); }
};

/// The first rows that are not blank, as one separator parts them.
struct Sample {
  char separator = ',';
  std::vector<SampledRow> rows = {};
  Index width = 0;                  ///< The commonest size of a row,
  Index agreeing = 0;               ///< and how many have it.
  std::optional<Error> fault = {};  ///< What cut the sample short.
};

Sample take_sample(const std::filesystem::path& source, const std::string& head, char separator) {
  Sample sample = {separator};
  std::map<Index, Index> rows_by_size;
  try {
    RowSplitter splitter(source, head, separator);
    while (sample.rows.size() < most_sampled_rows && splitter.next()) {
      if (splitter.blank()) continue;
      sample.rows.push_back(
          {splitter.position(), {splitter.cells().begin(), splitter.cells().end()}});
      ++rows_by_size[sample.rows.back().size()];
    }
  } catch (const Error& error) {
    sample.fault = error;
  }
  for (const auto& [size, count] : rows_by_size) {
    if (count < sample.agreeing) continue;
    sample.width = size;
    sample.agreeing = count;
  }
  return sample;
}

/// Whether this is a row as numpy.savetxt writes it, and not one number such as 1 234.
bool spaces_part_numbers(std::string_view line) {
  const std::size_t space = line.find(' ');
  return space != std::string_view::npos && plain_number(line.substr(0, space), '.') &&
         plain_number(line.substr(line.rfind(' ') + 1), '.') && !typed_number(line, '.') &&
         !read_date(folded(line).value_or("")) && !line.contains("  ");
}

/// The separator that gives the most rows one size. Commas lose a tie, as in 1,5;2,5.
Sample best_sample(const std::filesystem::path& source, const std::string& head) {
  Sample best = take_sample(source, head, ',');
  for (const char separator : {'|', ';', '\t'}) {
    if (!head.contains(separator)) continue;
    Sample other = take_sample(source, head, separator);
    const bool parts_rows = other.width > 1 && (best.width < 2 || other.agreeing >= best.agreeing);
    if (parts_rows || (best.rows.empty() && other.rows.empty())) best = std::move(other);
  }
  if (best.width == 1 && spaces_part_numbers(best.rows.back().cells.front())) {
    Sample spaced = take_sample(source, head, ' ');
    if (spaced.agreeing + 1 >= best.agreeing) return spaced;  // A header may differ.
  }
  return best;
}

struct MarkVotes {
  Index points = 0;
  Index commas = 0;

  /// Counts a cell that is a number with only one of the two as its decimal mark.
  void count(const std::string& cell) {
    if (cell.find_first_of(".,") == std::string::npos) return;
    const std::string number =
        plain_number(cell, '.') ? cell : split_unit(folded(cell).value_or("")).number;
    const bool by_point = typed_number(number, '.').has_value();
    const bool by_comma = typed_number(number, ',').has_value();
    if (by_point && !by_comma && number.contains('.')) ++points;
    if (by_comma && !by_point && number.contains(',')) ++commas;
  }
};

/// A column that does not show its decimal mark takes the one that all the others show.
std::vector<NumberStyle> find_styles(const Sample& sample, Index cols,
                                     const TableOptions& options) {
  if (options.decimal) return std::vector(cols, NumberStyle{*options.decimal});
  std::vector<MarkVotes> votes(cols);
  for (const SampledRow& row : sample.rows) {
    for (Index col = 0; col < std::min(cols, row.size()); ++col) votes[col].count(row.cells[col]);
  }
  std::vector<NumberStyle> styles(
      cols, {.doubts_points = options.doubts_points || sample.separator == ';'});
  std::set<char> shown;
  for (Index col = 0; col < cols; ++col) {
    if (votes[col].points + votes[col].commas == 0) continue;
    styles[col].decimal = votes[col].commas > votes[col].points ? ',' : '.';
    shown.insert(styles[col].decimal);
  }
  // Where commas part the cells, "1,2" may as well be a list, and proves nothing of other columns.
  if (sample.separator == ',' && shown.contains(',')) return styles;
  for (NumberStyle& style : styles) {
    if (style.decimal == 0 && shown.size() == 1) style.decimal = *shown.begin();
  }
  return styles;
}

/// For each column, whether the rows from `body` on have both numbers and words in it.
std::vector<char> find_codes(const Sample& sample, const TextLayout& layout) {
  std::vector<char> codes(layout.cols());
  for (Index col = 0; col < layout.cols(); ++col) {
    auto cells = sample.rows | std::views::filter([&](const SampledRow& row) {
                   return row.position.offset >= layout.body.offset && col < row.size();
                 }) |
                 std::views::transform(
                     [&](const SampledRow& row) -> std::string_view { return row.cells[col]; });
    const auto is_number = [&](std::string_view cell) {
      return plain_number(cell, layout.numbers[col].plain_mark()).has_value();
    };
    const auto is_word = [&](std::string_view cell) {
      const auto text = is_number(cell) ? std::nullopt : interpret(cell, layout.numbers[col]);
      return text && text->kind == Text::Kind::word;
    };
    codes[col] = static_cast<char>(std::ranges::any_of(cells, is_number) &&
                                   std::ranges::any_of(cells, is_word));
  }
  return codes;
}

/// Finds the names among the rows that have a cell for every column.
class HeaderSearch {
 public:
  HeaderSearch(const std::filesystem::path& source, std::vector<const SampledRow*> rows, Index cols,
               const TableOptions& options)
      : source_(source), rows_(std::move(rows)), cols_(cols), options_(options), balance_(cols) {
    // The last few rows are furthest from any title.
    const std::size_t judged = std::min<std::size_t>((rows_.size() + 1) / 2, 20);
    for (const SampledRow* row : std::span(rows_).last(judged)) {
      for (Index col = 0; col < cols_; ++col) balance_[col] += value_sign(row->cells[col]);
    }
  }

  /// The row that shows itself to be the header, if any.
  [[nodiscard]] const SampledRow* find() const {
    const auto first_data = std::ranges::find_if(rows_, [&](auto* row) { return is_data(*row); });
    const std::span above(rows_.begin(), first_data);
    const std::span with_first(rows_.begin(), first_data + (first_data == rows_.end() ? 0 : 1));
    if (const SampledRow* row = with_expected_names(with_first)) return row;
    if (has_numbers_for_names(*rows_.front())) return rows_.front();
    if (heads_an_index(*rows_.front())) return rows_.front();
    if (!above.empty()) {
      const SampledRow* fullest =
          std::ranges::max(above, {}, [](auto* row) { return distinct_cells(*row); });
      if (words_among_values(*fullest) > 0) return fullest;
    }
    if (first_data == rows_.end()) return nullptr;
    const bool has_values = std::ranges::max(balance_) > 0;
    return counts_columns(**first_data) || (!has_values && stands_apart(**first_data)) ? *first_data
                                                                                       : nullptr;
  }

 private:
  /// 1 for a number or a date, -1 for a word and 0 for a gap.
  [[nodiscard]] int value_sign(const std::string& cell) const {
    if (std::ranges::count(options_.missing, cell) > 0) return 0;
    if (plain_number(cell, '.')) return 1;
    const auto text = interpret(cell, {});
    if (!text || text->kind == Text::Kind::word) return -1;
    return text->kind == Text::Kind::gap || text->kind == Text::Kind::placeholder ? 0 : 1;
  }

  static Index distinct_cells(const SampledRow& row) {
    std::set<std::string_view> cells(row.cells.begin(), row.cells.end());
    cells.erase("");
    return std::ssize(cells);
  }

  [[nodiscard]] Index words_among_values(const SampledRow& row) const {
    Index words = 0;
    for (Index col = 0; col < cols_; ++col)
      words += balance_[col] > 0 && value_sign(row.cells[col]) < 0 ? 1 : 0;
    return words;
  }

  [[nodiscard]] bool is_data(const SampledRow& row) const {
    const Index filled = row.size() - std::ranges::count(row.cells, "");
    return 2 * filled > cols_ && words_among_values(row) == 0;
  }

  /// The first row with the most of the names that the caller expects, if that is half of them.
  [[nodiscard]] const SampledRow* with_expected_names(
      std::span<const SampledRow* const> rows) const {
    std::set<std::string> expected;
    // A target may be a position, and a name that is a small number may be in any row.
    for (const auto& [names, least] :
         {std::pair(&options_.targets, cols_), {&options_.names, 1000}}) {
      for (const std::string& name : *names) {
        if (!name.empty() && parse_number<Index>(name).value_or(least) >= least)
          expected.insert(folded(name).value_or(name));
      }
    }
    if (expected.empty()) return nullptr;
    const auto matches = [&](const SampledRow* row) {
      std::set<std::string> found;
      for (const std::string& cell : row->cells) {
        if (const auto key = folded(cell); key && expected.contains(*key)) found.insert(*key);
      }
      return std::ssize(found);
    };
    const SampledRow* best = std::ranges::max(rows, {}, matches);
    return 2 * matches(best) >= std::min(std::ssize(expected), cols_) ? best : nullptr;
  }

  /// Whether it holds all the expected names, where they are whole numbers. Refuses a few in
  /// another order above more whole numbers: taken wrongly, that row would swap the columns.
  [[nodiscard]] bool has_numbers_for_names(const SampledRow& row) const {
    constexpr std::size_t few = 8;
    const std::set<std::string> names(options_.names.begin(), options_.names.end());
    std::vector<Index> found;
    for (const std::string& cell : row.cells) {
      if (const auto number = parse_number<Index>(cell); number && names.contains(cell))
        found.push_back(*number);
    }
    if (found.empty() || found.size() != names.size() ||
        std::set(found.begin(), found.end()).size() != names.size())
      return false;
    if (options_.header || names.size() > few || std::ranges::is_sorted(found) || has_fractions())
      return true;
    refuse(source_, "line {} could hold the columns' names, or data (see --header)",
           row.position.line);
  }

  [[nodiscard]] bool has_fractions() const {
    return std::ranges::any_of(rows_, [](const SampledRow* row) {
      return std::ranges::any_of(row->cells, [](const std::string& cell) {
        return cell.find_first_of(".,") != std::string::npos;
      });
    });
  }

  /// Whether it is 0,1,2..., as pandas names columns, perhaps between an index and a label.
  [[nodiscard]] bool counts_columns(const SampledRow& row) const {
    const Index first = row.cells.front().empty() ? 1 : 0;
    Index col = first;
    while (col < cols_ && row.cells[col] == std::to_string(col - first)) ++col;
    const bool then_label = col == cols_ - 1 && value_sign(row.cells[col]) < 0 && !recurs(row, col);
    const auto has_fraction = [](const SampledRow* other) {
      return other->cells.front().find_first_of(".,") != std::string::npos;
    };
    return (col == cols_ || then_label) &&
           (col >= 3 || (col == 2 && std::ranges::any_of(rows_, has_fraction)));
  }

  /// Whether it has no cell above a first column of numbers, and above each other a word of its
  /// own. pandas heads a series that has no name with ",0".
  [[nodiscard]] bool heads_an_index(const SampledRow& row) const {
    if (cols_ < 2 || !row.cells.front().empty() || balance_.front() <= 0) return false;
    if (cols_ == 2 && row.cells[1] == "0" && rows_.size() > 1 && rows_[1]->cells[0] == "0")
      return true;
    for (Index col = 1; col < cols_; ++col) {
      if (value_sign(row.cells[col]) >= 0 || recurs(row, col)) return false;
    }
    return true;
  }

  [[nodiscard]] bool recurs(const SampledRow& row, Index col) const {
    return std::ranges::any_of(rows_, [&](const SampledRow* other) {
      return other != &row && other->cells[col] == row.cells[col];
    });
  }

  /// Among nothing but words, a header is the row whose words do not come again.
  [[nodiscard]] bool stands_apart(const SampledRow& row) const {
    Index recurring = 0;
    for (Index col = 0; col < cols_; ++col)
      recurring +=
          recurs(row, col) || std::ranges::count(options_.values, row.cells[col]) > 0 ? 1 : 0;
    return 2 * recurring < cols_;
  }

  const std::filesystem::path& source_;
  std::vector<const SampledRow*> rows_;
  Index cols_;
  const TableOptions& options_;
  std::vector<int> balance_;  // Above 0 for a column of numbers or dates.
};

/// The sample's width, less the columns at its end that are empty in every row.
Index filled_width(const Sample& sample) {
  Index filled = 1;
  for (const SampledRow& row : sample.rows) {
    if (row.size() == sample.width) filled = std::max(filled, row.extent());
  }
  return filled;
}

/// With no header between them, a short row above the data may be data too, or its true header.
void refuse_short_rows_above(const std::filesystem::path& source, const Sample& sample,
                             const SampledRow& first) {
  for (const SampledRow& row : std::span(sample.rows.data(), &first)) {
    if (row.is_comment()) continue;
    refuse(source,
           "line {} has {}, but line {} has {}; delete a title that has no header below it, "
           "and put decimal commas in quotes or name another separator (see --separator)",
           row.position.line, counted(row.size(), "cell"), first.position.line, first.size());
  }
}

std::vector<std::string> names_in(const std::filesystem::path& source, const SampledRow& header,
                                  Index cols) {
  std::vector<std::string> names(header.cells.begin(), header.cells.begin() + cols);
  for (Index col = 0; col < cols; ++col)
    interpret_at(source, header.position.line, col, names[col], {});
  if (names.front().starts_with("# ")) names.front().erase(0, 2);  // As numpy.savetxt writes it.
  return names;
}

void check_options(const TableOptions& options) {
  const char separator = options.separator.value_or(',');
  constexpr std::string_view separators = ",;\t| :~^!#$%&*/=@\\_";
  require(separators.contains(separator),
          "the separator must be a tab, a space or a sign that is no part of a number or a quote");
  require(!options.decimal || options.decimal == '.' || options.decimal == ',',
          "the decimal mark must be a point or a comma");
}

}  // namespace

Text interpret_at(const std::filesystem::path& source, Index line, Index col,
                  std::string_view spelling, NumberStyle style) {
  std::optional<Text> text = interpret(spelling, style);
  if (!text)
    refuse(source, "line {}, column {} is not UTF-8; save the file as UTF-8", line, col + 1);
  return std::move(*text);
}

TextLayout find_layout(const std::filesystem::path& source, const std::string& head,
                       const TableOptions& options) {
  check_options(options);
  const Sample sample =
      options.separator ? take_sample(source, head, *options.separator) : best_sample(source, head);
  if (sample.rows.empty() && sample.fault) throw Error(*sample.fault);
  // Reading on then finds the file empty, or a quote that is never closed.
  if (sample.rows.empty()) return {sample.separator, {}, {NumberStyle{}}, {0}, {}, {}};

  const Index filled = filled_width(sample);
  std::vector<const SampledRow*> full;
  for (const SampledRow& row : sample.rows) {
    if (row.size() >= filled) full.push_back(&row);
  }
  const SampledRow* found =
      options.header == false ? nullptr : HeaderSearch(source, full, filled, options).find();
  const SampledRow& first = found ? *found : *full.front();
  if (!found) refuse_short_rows_above(source, sample, first);

  TextLayout layout;
  layout.separator = sample.separator;
  layout.body = first.position;
  const bool named = options.header.value_or(found != nullptr);
  const Index cols = named ? std::max(first.extent(), filled) : sample.width;
  layout.numbers = find_styles(sample, cols, options);
  if (named) {
    layout.names = names_in(source, first, cols);
    RowSplitter splitter(source, head, sample.separator, first.position);
    splitter.next();
    splitter.next();
    layout.body = splitter.position();
  }
  layout.codes = find_codes(sample, layout);
  layout.remarks.push_back(fmt::format(
      "line {} was read as {}{}", first.position.line, named ? "names" : "data, not names",
      &first == sample.rows.data() ? "" : ", and the lines above it were skipped"));
  return layout;
}

}  // namespace lamina::data
