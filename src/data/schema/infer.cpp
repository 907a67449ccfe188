// What each column of a table is. docs/tables.md gives the rules.

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "data/schema/census.h"
#include "data/schema/column_reader.h"
#include "data/schema/matching.h"
#include "lamina/schema.h"

namespace lamina {
namespace data {
namespace {

using Kind = Column::Kind;

/// More different values than this are measurements or names, not a set of codes.
constexpr Index few = 20;

bool is_whole(double number) { return number == std::floor(number); }

bool has_short_year(const Text& text) {
  const auto digit = [](char c, int /*any*/) { return c >= '0' && c <= '9'; };
  return text.kind == Text::Kind::date && std::ranges::search_n(text.key, 4, 0, digit).empty();
}

/// Rows are paired by position, so ids that both tables have must agree.
void check_ids(const TableState& labels, const TableState& features) {
  const auto col = labels.name(0).empty() ? std::nullopt : features.named(labels.name(0));
  for (Index row = 0; col && row < labels.cells.rows(); ++row) {
    if (value_key(labels.spelling(row, 0), false) != value_key(features.spelling(row, *col), false))
      labels.refuse_cell(row, 0,
                         "is not that row's id in " + features.source + "; sort both files alike");
  }
}

/// One column under examination.
class Examiner {
 public:
  Examiner(const TableState& table, Index position, const Census& census, bool exact_text,
           Remarks& remarks)
      : table_(table), census_(census), exact_text_(exact_text), remarks_(remarks) {
    column_.name = table.name(position);
    column_.position = position;
  }

  /// Nothing for a column to leave out.
  std::optional<Column> as_feature(std::optional<Kind> told) {
    const Kind kind = told.value_or(apparent_kind());
    if (const std::string_view reason = told ? "" : reason_to_leave_out(kind); !reason.empty()) {
      remarks_.push_back(fmt::format("left out {}: {}", title(), reason));
      return std::nullopt;
    }
    if (!told && census_.counts_rows && table_.cells.rows() >= 10) {
      remarks_.push_back(
          fmt::format("warning: {} counts the rows, which gives the target away in a sorted file "
                      "(see --ignore)",
                      title()));
    }
    return as(kind);
  }

  Column as_target(SchemaOptions::Task task) {
    if (census_.present() == 0) refuse(table_.source, "the target {} is empty", title());
    if (task == SchemaOptions::Task::regression) return as(Kind::number);
    const Kind kind = apparent_kind();
    const bool asked = task == SchemaOptions::Task::classification;
    if (!asked && (kind == Kind::date || (kind == Kind::category && is_free_text()))) {
      refuse(table_.source,
             "the target {} holds {}; is it the right column? If so, make the task "
             "classification (see --task)",
             title(), kind == Kind::date ? "dates" : "ids or free text");
    }
    if (kind == Kind::number) {
      const bool strays = census_.words.cells > 0 && !has_unit();
      if (strays || !(asked || numbers_are_classes())) return as(Kind::number);
    }
    return as_classes(kind == Kind::category);
  }

  Column as_classes(bool with_placeholders) {
    column_.kind = Kind::category;
    column_.categories = list_categories(with_placeholders);
    if (column_.categories.size() < 2)
      refuse(table_.source, "the target {} has only one class, so there is nothing to learn",
             title());
    return column_;
  }

  /// Whole numbers that never repeat, under a name such as "id", or a count under no name.
  [[nodiscard]] bool is_id() const {
    constexpr std::array<std::string_view, 8> names = {"id", "idx", "index",    "no",
                                                       "nr", "row", "rownames", "#"};
    const std::string key = folded(column_.name).value_or("");
    const bool unnamed = !table_.names().empty() && (key.empty() || key.starts_with("unnamed"));
    if (census_.counts_rows && (key.ends_with("id") || unnamed)) return true;
    const bool named_so = std::ranges::count(names, key) > 0 || key.ends_with("_id") ||
                          key.ends_with(" id") || column_.name.ends_with("Id") ||
                          column_.name.ends_with("ID");
    if (named_so && census_.counts_rows) return true;
    // A pandas index starts again wherever frames were joined.
    const bool is_index = unnamed && column_.position == 0;
    if (!(named_so || is_index) || census_.words.cells > 0) return false;
    const auto counts = count_numbers(table_, column_.position, 10'000);
    return std::ranges::all_of(counts, [&](const auto& count) {
      return (is_index || count.second == 1) && is_whole(count.first);
    });
  }

 private:
  [[nodiscard]] std::string title() const {
    return column_.name.empty() ? column_.title() : quoted_excerpt(column_.name);
  }

  Column as(Kind kind) {
    column_.kind = kind;
    if (kind == Kind::number && has_unit()) column_.unit = census_.unit;
    if (kind == Kind::date) column_.order = shown_order(table_, column_.position);
    if (kind == Kind::date && std::ranges::any_of(table_.texts[column_.position], has_short_year)) {
      remarks_.push_back(fmt::format(
          "warning: years of two digits in {} are taken to come last, and to be from 1969 to 2068",
          title()));
    }
    if (kind == Kind::category) column_.categories = list_categories(true);
    return column_;
  }

  [[nodiscard]] bool has_unit() const {
    const auto [cells, distinct] = census_.with_unit;
    return distinct >= 2 && 2 * cells > census_.present() &&
           (cells == census_.words.cells || distinct > few);
  }

  /// A few words among numbers leave it a column of numbers, so that reading it refuses them.
  [[nodiscard]] Kind apparent_kind() const {
    const auto [words, distinct] = census_.words;
    if (2 * census_.dates > census_.present()) return Kind::date;
    if (words == 0 || has_unit()) return Kind::number;
    if (census_.numbers == 0 || (distinct > few && 10 * words > census_.present()))
      return Kind::category;
    // Codes such as 2, 4 and "more".
    const bool words_belong =
        20 * words >= census_.present() && (words >= 2 * distinct || words > census_.numbers);
    return words_belong && std::ssize(count_numbers(table_, column_.position, few)) <= few
               ? Kind::category
               : Kind::number;
  }

  [[nodiscard]] bool is_free_text() const {
    return census_.words.distinct >= 10 && 2 * census_.words.distinct > census_.words.cells;
  }

  [[nodiscard]] std::string_view reason_to_leave_out(Kind kind) const {
    if (census_.present() == 0) return "it is empty";
    if (kind == Kind::category && is_free_text()) return "it holds ids or free text";
    return kind == Kind::number && is_id() ? "it numbers the rows" : "";
  }

  [[nodiscard]] bool numbers_are_classes() const {
    if (has_unit())
      return census_.words.distinct <= few && census_.words.cells >= 10 * census_.words.distinct;
    const auto counts = count_numbers(table_, column_.position, Column::most_categories);
    const Index distinct = std::ssize(counts);
    if (distinct < 2 || distinct > Column::most_categories ||
        !std::ranges::all_of(counts, [](const auto& count) { return is_whole(count.first); }))
      return false;
    if (distinct == 2) return true;
    const double least = counts.begin()->first;
    const double most = counts.rbegin()->first;
    const Index each = census_.numbers / distinct;
    const bool padded = std::ranges::any_of(table_.texts[column_.position], [](const Text& text) {
      return text.key.starts_with('0') && text.value >= 1;
    });
    const bool small = distinct <= few && least > -32 && most < 32;
    // Counts also run from 0 with no gaps, but thin out towards the top.
    const bool numbered = (least == 0 || least == 1) &&
                          most - least + 1 == static_cast<double>(distinct) &&
                          4 * counts.rbegin()->second >= each;
    return (each >= 2 && (padded || small || numbered)) ||
           (each >= 10 && distinct <= 10 && most - least > 1e-3 * std::abs(most));
  }

  /// Whether NA is a word here: among short codes in capitals, as of regions, but for yes and no.
  [[nodiscard]] bool keeps_na() const {
    constexpr std::array<std::string_view, 3> answers = {"YES", "TRUE", "FALSE"};
    const auto is_code = [&](const Text& text) {
      const std::string& word = text.spelling;
      return word.size() >= 2 && word.size() <= 5 && !std::ranges::contains(answers, word) &&
             std::ranges::all_of(word, [](char c) { return c >= 'A' && c <= 'Z'; });
    };
    return census_.numbers == 0 &&
           (exact_text_ || std::ranges::all_of(table_.texts[column_.position], is_code));
  }

  /// Each under its commonest spelling; numbers first, in order, and then words.
  std::vector<std::string> list_categories(bool with_placeholders) {
    std::map<std::string, std::vector<std::pair<Index, std::string>>> spellings_by_key;
    const auto add = [&](const std::string& spelling, Index cells) {
      spellings_by_key[category_key(spelling, exact_text_)].emplace_back(-cells, spelling);
      if (std::ssize(spellings_by_key) <= Column::most_categories) return;
      refuse(table_.source, "{} has more than {} categories, which is the limit (see --ignore)",
             title(), Column::most_categories);
    };
    for (const Text& text : table_.texts[column_.position]) {
      if (text.kind == Text::Kind::placeholder &&
          !(with_placeholders && (!text.is_na() || keeps_na())))
        continue;
      add(text.spelling, text.cells);
      if (text.is_na() && !exact_text_)
        remarks_.push_back(
            fmt::format("in {}, 'NA' is a category, not a gap (see --missing)", title()));
    }
    for (const auto& [number, cells] : plain_numbers()) add(fmt::to_string(number), cells);

    std::vector<std::tuple<double, std::string, std::string>> sorted;
    std::string merged;
    for (auto& [key, spellings] : spellings_by_key) {
      std::ranges::sort(spellings);
      const std::string& usual = spellings.front().second;
      sorted.emplace_back(plain_number(key, '.').value_or(INFINITY), key, usual);
      if (spellings.size() > 1 && merged.empty())
        merged = quoted_excerpt(spellings.back().second) + " is read as " + quoted_excerpt(usual);
    }
    if (!merged.empty())
      remarks_.push_back(fmt::format("in {}, {} (see --exact-text)", title(), merged));
    std::ranges::sort(sorted);
    std::vector<std::string> categories;
    categories.reserve(sorted.size());
    for (auto& category : sorted) categories.push_back(std::move(std::get<2>(category)));
    return categories;
  }

  /// The numbers that have lost their spelling, up to one more than may be categories.
  [[nodiscard]] std::map<double, Index> plain_numbers() const {
    std::map<double, Index> counts;
    for (Index row = 0; row < table_.cells.rows() && census_.numbers > 0; ++row) {
      const double cell = table_.cells.row(row)[column_.position];
      if (!std::isnan(cell)) ++counts[cell];
      if (std::ssize(counts) > Column::most_categories) break;
    }
    return counts;
  }

  const TableState& table_;
  const Census& census_;
  bool exact_text_;
  Remarks& remarks_;
  Column column_;
};

std::vector<Column> infer_targets(const Labelled& data, const std::vector<Census>& census,
                                  const SchemaOptions& options, Remarks& remarks) {
  const TableState& table = TableState::of(target_table(data));
  const auto examiner = [&](Index col) {
    return Examiner(table, col, census[col], options.exact_text, remarks);
  };
  std::vector<Index> positions = named_targets(data);
  for (Index col = 0; data.labels && data.targets.empty() && col < table.cells.cols(); ++col) {
    if (col > 0 || table.cells.cols() == 1 || !examiner(col).is_id()) {
      positions.push_back(col);
    } else {
      check_ids(table, TableState::of(data.table));
    }
  }
  const auto is_categorical = [&](Index col) {
    return !data.labels && positions.size() == 1 &&
           std::ranges::any_of(options.categorical,
                               [&](const auto& name) { return data.table.find(name) == col; });
  };
  const auto task = positions.size() == 1 ? options.task : SchemaOptions::Task::regression;
  std::vector<Column> targets;
  targets.reserve(positions.size());
  for (const Index col : positions) {
    targets.push_back(is_categorical(col) ? examiner(col).as_classes(true)
                                          : examiner(col).as_target(task));
  }
  return targets;
}

}  // namespace
}  // namespace data

Schema infer_schema(const Labelled& data, const SchemaOptions& options, Remarks* remarks) {
  Remarks unheard;
  Remarks& said = remarks ? *remarks : unheard;
  const TableState& table = TableState::of(data.table);
  const std::vector<data::Census> census = data::take_census(table);
  Schema schema = {.table_columns = data.table.cols(),
                   .separate_targets = data.labels.has_value(),
                   .exact_text = options.exact_text,
                   .missing = table.missing,
                   .grouping_points = table.grouping_points};
  schema.targets = data::infer_targets(
      data, data.labels ? data::take_census(TableState::of(*data.labels)) : census, options, said);

  std::vector<bool> wanted(data.table.cols(), true);
  std::vector<std::optional<Column::Kind>> told(data.table.cols());
  for (const std::string& name : options.ignore) wanted[data.table.find(name)] = false;
  for (const std::string& name : options.numeric)
    told[data.table.find(name)] = Column::Kind::number;
  for (const std::string& name : options.categorical)
    told[data.table.find(name)] = Column::Kind::category;
  for (const Column& target : schema.targets) {
    if (!schema.separate_targets) wanted[target.position] = false;
  }
  for (Index col = 0; col < data.table.cols(); ++col) {
    if (!wanted[col]) continue;
    auto feature =
        data::Examiner(table, col, census[col], options.exact_text, said).as_feature(told[col]);
    if (feature) schema.features.push_back(std::move(*feature));
  }
  require(!schema.features.empty(),
          "{} has no column to learn from, besides targets, ids, free text and those ignored; {}",
          table.source, table.list_names());
  data::feature_positions(schema, data);  // Refuses two features of one name.
  return schema;
}

}  // namespace lamina
