#include "alternatives.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

namespace lamina::cli {
namespace {

/// They say which rows there are and what is to be predicted, and scores of different things could
/// not be ranked.
bool is_fixed(const CLI::Option& option) {
  constexpr std::array names = {"DATA",        "--target",  "--task",  "--header",
                                "--separator", "--decimal", "--dates", "--missing"};
  return std::ranges::contains(names, option.get_name()) ||
         (option.get_type_name() == "FILE" && option.get_name() != "--init");
}

bool has_alternatives(const std::string& text) {
  return text.contains('{') && text.contains('|') && text.contains('}');
}

bool has_braces(const Setting& setting) { return setting.value.contains('{'); }

}  // namespace

void Patterns::listen_to(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    if (option->get_expected_max() == 0) continue;
    const std::string name = option->get_single_name();
    const std::string dashed = option->get_name();
    if (is_fixed(*option)) {
      option->transform([dashed](const std::string& text) {
        if (has_alternatives(text))
          refuse("{} cannot have alternatives: all models must be scored on the same data", dashed);
        return text;
      });
      continue;
    }
    // A list comes in pieces, cut at its commas.
    const bool is_list = option->get_delimiter() != '\0';
    option->transform([this, name, dashed, is_list](const std::string& text) {
      const auto found = std::ranges::find(typed_, name, &Setting::name);
      if (found == typed_.end()) {
        typed_.push_back({name, text});
      } else {
        found->value += ',' + text;
      }
      if (is_list || !text.contains('{')) return text;
      const Variant first = Grid{{dashed, text}}[0];
      return first[dashed];
    });
  }
}

Grid Patterns::grid() const {
  Grid grid;
  for (const Setting& setting : typed_) {
    if (has_braces(setting)) grid.add(setting.name, setting.value);
  }
  return grid;
}

bool Patterns::varies(const std::string& name) const {
  const auto found = std::ranges::find(typed_, name, &Setting::name);
  return found != typed_.end() && has_braces(*found);
}

std::vector<std::string> Patterns::alternatives(const std::string& name) const {
  if (!varies(name)) return {};
  const Grid grid = {*std::ranges::find(typed_, name, &Setting::name)};
  std::vector<std::string> values(static_cast<std::size_t>(grid.size()));
  for (auto [position, value] : std::views::enumerate(values)) value = grid[position][name];
  return values;
}

VariantParser::VariantParser(FitSettings shared) {
  settings_.declare(app_);
  settings_ = std::move(shared);
}

// Every variant has the same options, so each overwrites all that the last one left.
const FitSettings& VariantParser::operator()(const Variant& variant) {
  if (latest_ == variant) return settings_;
  latest_.reset();
  for (const auto& [name, value] : variant.settings) {
    CLI::Option* option = app_.get_option_no_throw("--" + name);
    if (option == nullptr) continue;  // The rows of a learning curve.
    option->clear();
    option->add_result(value);
    option->run_callback();
  }
  SchemaOptions& columns = settings_.data.columns;
  for (auto* list : {&columns.ignore, &columns.categorical, &columns.numeric})
    std::erase(*list, "");
  latest_ = variant;
  return settings_;
}

std::string as_options(const Variant& variant) {
  std::string text;
  for (const auto& [name, value] : variant.settings)
    text += fmt::format("{}--{} {}", text.empty() ? "" : " ", name, shell_word(value));
  return text;
}

}  // namespace lamina::cli
