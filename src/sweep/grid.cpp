#include "lamina/grid.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/names.h"
#include "sweep/pattern.h"

namespace lamina {

const std::string& Variant::operator[](std::string_view name) const {
  const auto found = std::ranges::find(settings, name, &Setting::name);
  require(found != settings.end(), "the grid has no setting named '{}'", name);
  return found->value;
}

double Variant::number(std::string_view name) const {
  const std::string& text = (*this)[name];
  const std::optional<double> value = parse_number<double>(normalized(text));
  if (!value) fail(ErrorKind::invalid_argument, "{}: '{}' is not a number", name, text);
  return *value;
}

std::string to_string(const Variant& variant) {
  std::string text;
  for (const auto& [name, value] : variant.settings)
    text += fmt::format("{}{} {}", text.empty() ? "" : "  ", name, value);
  return text;
}

struct Grid::Axis {
  std::string name;
  Pattern values;
};

Grid::Grid(std::initializer_list<Setting> patterns) {
  for (const auto& [name, pattern] : patterns) add(name, pattern);
}

Grid& Grid::add(std::string name, std::string_view pattern) {
  require(!std::ranges::contains(axes_, name, &Axis::name), "the grid has '{}' already", name);
  Pattern values(pattern, name);
  axes_.push_back(std::make_shared<const Axis>(std::move(name), std::move(values)));
  return *this;
}

Grid& Grid::add(std::string name, std::span<const double> values) {
  require(!values.empty(), "{}: there are no values", name);
  return add(std::move(name), fmt::format("{{{}}}", fmt::join(values, "|")));
}

double Grid::size() const {
  double size = 1;
  for (const auto& axis : axes_) size *= axis->values.size();
  return size;
}

Variant Grid::operator[](Index position) const {
  require(position >= 0 && static_cast<double>(position) < size(),
          "a grid of {} variants has none at position {}", size(), position);
  Variant variant = {std::vector<Setting>(axes_.size())};
  for (auto [setting, axis] : std::views::zip(variant.settings, axes_) | std::views::reverse)
    setting = {axis->name, axis->values[Pattern::take_digit(position, axis->values.size())]};
  return variant;
}

}  // namespace lamina
