#include "columns.h"

#include <CLI/Validators.hpp>
#include <algorithm>
#include <span>

namespace lamina::cli {
namespace {

const char* const kind_names[] = {"number", "category", "date"};

char one_character(const std::string& text, std::string_view option) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() != 1) refuse("{} takes one character, not '{}'", option, text);
  return text.front();
}

/// The first few, on one line.
std::string some_of(std::span<const std::string> items) {
  constexpr std::size_t most_shown = 12;
  std::string text;
  for (const std::string& item : items.first(std::min(items.size(), most_shown)))
    text += (text.empty() ? "" : ", ") + item;
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' '; }, ' ');
  return items.size() > most_shown ? fmt::format("{} and {} more", text, items.size() - most_shown)
                                   : text;
}

std::string caption_of(const Column& column) {
  std::string text = column.name.empty() ? fmt::format("#{}", column.position) : column.name;
  if (column.kind == Column::Kind::category) text += fmt::format(" ({})", column.categories.size());
  if (!column.unit.empty()) text += fmt::format(" (in {})", column.unit);
  if (column.order == DateOrder::day_first) text += " (day first)";
  if (column.order == DateOrder::month_first) text += " (month first)";
  return text;
}

std::string line_for(std::string_view heading, std::span<const Column> columns, Column::Kind kind) {
  std::vector<std::string> items;
  for (const Column& column : columns) {
    if (column.kind == kind) items.push_back(caption_of(column));
  }
  return items.empty() ? "" : fmt::format("{:<9}{}\n", heading, some_of(items));
}

Json column_json(const Column& column) {
  Json json = {{"name", column.name},
               {"position", column.position},
               {"kind", kind_names[static_cast<int>(column.kind)]}};
  if (column.kind == Column::Kind::category) {
    json["categories"] = column.categories;
  } else {
    json["mean"] = column.mean;
    json["deviation"] = column.deviation;
    if (column.fill) json["fill"] = *column.fill;
  }
  return json;
}

}  // namespace

CLI::Option* add_list(CLI::App& app, const std::string& name, std::vector<std::string>& items,
                      const std::string& help) {
  return app.add_option(name, items, help)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("COL,...");
}

void declare_table_options(CLI::App& app, TableOptions& options) {
  const auto option = [&](const std::string& name, const std::string& help, auto take) {
    return app.add_option_function<std::string>(name, take, help)->group("Tables");
  };
  option("--header", "Whether the first row holds names [a guess]", [&](const std::string& text) {
    options.header = text == "yes";
  })->transform(CLI::IsMember({"yes", "no"}, CLI::ignore_case));
  option("--separator", "One character, or tab [a guess among , ; | and tab]",
         [&](const std::string& text) { options.separator = one_character(text, "--separator"); });
  option("--decimal", "The decimal mark, where 1,234 leaves it open",
         [&](const std::string& text) { options.decimal = one_character(text, "--decimal"); });
  option("--dates", "Where 01/02/2024 leaves it open", [&](const std::string& text) {
    options.dates = text == "day-first" ? DateOrder::day_first : DateOrder::month_first;
  })->transform(CLI::IsMember({"day-first", "month-first"}, CLI::ignore_case));
  add_list(app, "--missing", options.missing, "More spellings of a gap, as in -999")
      ->type_name("TEXT,...")
      ->group("Tables");
}

void Notes::add(const std::string& path, const Remarks& remarks) {
  constexpr std::size_t most_shown = 20;
  const auto note = [&](const std::string& remark) {
    text_ += fmt::format("note     {}: {}\n", path == "-" ? "standard input" : path, remark);
  };
  // The last ones count rows and gaps, and those before name one column each.
  const std::size_t hidden = remarks.size() - std::min(remarks.size(), most_shown);
  for (std::size_t i = 0; i < remarks.size(); ++i) {
    if (i == most_shown / 2 && hidden > 0) {
      note(fmt::format("{} more remarks on columns", hidden));
      i += hidden;
    }
    note(remarks[i]);
  }
}

void Notes::print() const { say("{}", text_); }

bool scales_features(const Model& model) {
  const auto scaled = [](const Column& column) {
    return column.mean != 0 || column.deviation != 1;
  };
  return !model.feature_scaling().empty() ||
         (model.schema() != nullptr && std::ranges::any_of(model.schema()->features, scaled));
}

std::string describe(const Schema& schema) {
  using enum Column::Kind;
  std::string text = line_for("target", schema.targets, number);
  if (!schema.classes().empty()) {
    text += line_for("target", schema.targets, category);
    text += fmt::format("classes  {}\n", some_of(schema.classes()));
  }
  return text + line_for("numbers", schema.features, number) +
         line_for("category", schema.features, category) + line_for("dates", schema.features, date);
}

Json to_json(const Schema& schema) {
  Json json;
  for (const Column& column : schema.features) json["features"].push_back(column_json(column));
  for (const Column& column : schema.targets) json["targets"].push_back(column_json(column));
  return json;
}

}  // namespace lamina::cli
