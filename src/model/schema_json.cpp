#include "model/schema_json.h"

#include <array>
#include <nlohmann/json.hpp>

#include "base/names.h"

namespace lamina {
namespace {

using nlohmann::json;

// In the order of their enumerations.
constexpr std::array<std::string_view, 3> kind_names = {"number", "category", "date"};
constexpr std::array<std::string_view, 3> order_names = {"unknown", "day_first", "month_first"};

json column_to_json(const Column& column) {
  json result = {{"name", column.name},
                 {"position", column.position},
                 {"kind", kind_names.at(static_cast<std::size_t>(column.kind))}};
  if (column.kind == Column::Kind::category) {
    result["categories"] = column.categories;
    return result;
  }
  result["mean"] = column.mean;
  result["deviation"] = column.deviation;
  if (column.fill) result["fill"] = *column.fill;
  if (!column.unit.empty()) result["unit"] = column.unit;
  if (column.kind == Column::Kind::date) {
    result["periods"] = column.periods;
    result["order"] = order_names.at(static_cast<std::size_t>(column.order));
  }
  return result;
}

Column column_from_json(const json& source) {
  Column column = {source.at("name"), source.at("position"),
                   static_cast<Column::Kind>(find_name(
                       kind_names, source.at("kind").get<std::string>(), "kind of column"))};
  if (column.kind == Column::Kind::category) {
    source.at("categories").get_to(column.categories);
    return column;
  }
  source.at("mean").get_to(column.mean);
  source.at("deviation").get_to(column.deviation);
  if (source.contains("fill")) column.fill = source["fill"].get<double>();
  column.unit = source.value("unit", "");
  if (column.kind == Column::Kind::date) {
    source.at("periods").get_to(column.periods);
    column.order = static_cast<DateOrder>(
        find_name(order_names, source.at("order").get<std::string>(), "order of dates"));
  }
  return column;
}

}  // namespace

json schema_to_json(const Schema& schema) {
  json result = {{"features", json::array()},
                 {"targets", json::array()},
                 {"table_columns", schema.table_columns},
                 {"separate_targets", schema.separate_targets},
                 {"exact_text", schema.exact_text}};
  if (!schema.missing.empty()) result["missing"] = schema.missing;
  if (schema.grouping_points) result["grouping_points"] = true;
  for (const Column& column : schema.features) result["features"].push_back(column_to_json(column));
  for (const Column& column : schema.targets) result["targets"].push_back(column_to_json(column));
  return result;
}

Schema schema_from_json(const json& source) {
  Schema schema = {.table_columns = source.at("table_columns"),
                   .separate_targets = source.at("separate_targets"),
                   .exact_text = source.at("exact_text"),
                   .missing = source.value("missing", std::vector<std::string>()),
                   .grouping_points = source.value("grouping_points", false)};
  for (const json& column : source.at("features"))
    schema.features.push_back(column_from_json(column));
  for (const json& column : source.at("targets"))
    schema.targets.push_back(column_from_json(column));
  return schema;
}

}  // namespace lamina
