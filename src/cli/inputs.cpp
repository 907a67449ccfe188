#include "inputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace lamina::cli {
namespace {

const char* const scale_note = "bytes";
const char* const divided = "divided by 255";
const char* const undivided = "as they are";

/// Zeros and ones alone could be on either scale.
bool holds_bytes(const Matrix& values) {
  const auto is_byte = [](float x) {
    return x >= 0 && x <= 255 && x == static_cast<float>(static_cast<int>(x));
  };
  return std::ranges::all_of(values.values(), is_byte) &&
         std::ranges::any_of(values.values(), [](float x) { return x > 1; });
}

Matrix on_byte_scale(const Model& model, Array features) {
  const auto note = model.notes().find(scale_note);
  const std::string wanted = note == model.notes().end() ? "" : note->second;
  if (wanted == divided && !features.pixels && holds_bytes(features.values)) {
    for (float& value : features.values.values()) value /= 255;
  } else if (wanted == undivided && features.pixels) {
    for (float& value : features.values.values()) value = std::round(255 * value);
  }
  return std::move(features.values);
}

/// Whether the model learnt its features from an array, even if its labels were a table.
bool takes_arrays(const Model& model) {
  return model.schema() == nullptr || model.notes().contains(scale_note);
}

void require_targets(const Model& model, const Source& source, std::string_view labels_option) {
  if (takes_arrays(model) && source.labels.empty() && (model.schema() || source.targets.empty()))
    refuse("the targets of {} are missing; give them with {}", source.data, labels_option);
}

/// These columns as they are. Anything but a number is refused.
Matrix numbers_in(const Table& table, const std::vector<Index>& positions) {
  Schema plain = {.table_columns = table.cols()};
  for (const Index position : positions) plain.features.push_back({.position = position});
  return plain.encode_features(table);
}

std::vector<Index> positions_of(const Table& table, const std::vector<std::string>& names) {
  std::vector<Index> positions(names.size());
  std::ranges::transform(names, positions.begin(),
                         [&](const auto& name) { return table.find(name); });
  return positions;
}

/// All the columns but those `left_out`.
Array as_array(FileContents contents, const std::vector<std::string>& left_out = {}) {
  if (auto* array = std::get_if<Array>(&contents)) return std::move(*array);
  const Table& table = std::get<Table>(contents);
  std::vector<Index> positions(table.cols());
  std::ranges::iota(positions, 0);
  for (const Index position : positions_of(table, left_out)) std::erase(positions, position);
  return {numbers_in(table, positions), false, false};
}

std::vector<std::string> names_of(std::span<const Column> columns) {
  std::vector<std::string> names;
  for (const Column& column : columns) {
    if (!column.name.empty()) names.push_back(column.name);
  }
  return names;
}

}  // namespace

FileContents Reader::read(const std::string& path, Contents contents,
                          std::vector<std::string> targets, const SchemaOptions& columns) {
  options_.targets = std::move(targets);
  options_.categorical = columns.categorical;
  options_.names = columns.ignore;
  std::erase_if(options_.names, is_number);  // Those are positions.
  FileContents file = read_data(path, contents, options_);
  if (const auto* table = std::get_if<Table>(&file)) notes.add(path, table->remarks());
  return file;
}

Matrix Reader::weights(const std::string& path) {
  return path.empty() ? Matrix() : as_array(read(path, Contents::targets)).values;
}

Matrix Reader::array_for(const Model& model, const std::string& path) {
  return on_byte_scale(model, as_array(read(path, Contents::features)));
}

/// Always in double: one row of an array cannot show that its column needs that.
Table Reader::table_for(const Schema& schema, const Source& source) {
  options_.targets = source.targets.empty() ? names_of(schema.targets) : source.targets;
  if (!source.labels.empty()) options_.targets.clear();
  options_.names.clear();
  Table table = read_table(source.data, schema.table_options(options_));
  notes.add(source.data, table.remarks());
  return table;
}

Matrix Reader::features_for(const Model& model, const std::string& path) {
  if (!model.schema()) return array_for(model, path);
  const Table table = takes_arrays(model) ? Table(array_for(model, path), path)
                                          : table_for(*model.schema(), {path});
  Remarks remarks;
  Matrix features = model.schema()->encode_features(table, {}, &remarks);
  notes.add(path, remarks);
  return features;
}

Dataset Reader::arrays_for(const Model& model, const Loss& loss, const Source& source) {
  const bool apart = !source.labels.empty();
  const std::vector<std::string> own_targets = apart ? std::vector<std::string>() : source.targets;
  FileContents data = read(source.data, Contents::features, own_targets);
  if (!apart) data = as_table(std::move(data), source.data);
  FileContents labels = apart ? read(source.labels, Contents::targets, source.targets) : data;
  Matrix targets;
  if (source.targets.empty()) {
    targets = as_array(std::move(labels)).values;
  } else {
    const Table table = as_table(std::move(labels), source.labels);
    targets = numbers_in(table, positions_of(table, source.targets));
  }
  return {on_byte_scale(model, as_array(std::move(data), own_targets)),
          targets_for(loss, std::move(targets)), weights(source.weights)};
}

Labelled Reader::tables_for(const Model& model, const Loss& loss, const Source& source) {
  const Schema& schema = *model.schema();
  Labelled data = {takes_arrays(model) ? Table(array_for(model, source.data), source.data)
                                       : table_for(schema, source),
                   source.targets};
  if (source.labels.empty()) return data;
  FileContents labels = read(source.labels, Contents::targets,
                             source.targets.empty() ? names_of(schema.targets) : source.targets);
  if (auto* array = std::get_if<Array>(&labels); array != nullptr && !schema.classes().empty())
    array->values = targets_for(loss, std::move(array->values));
  data.labels = as_table(std::move(labels), source.labels);
  return data;
}

Dataset Reader::rows_for(const Model& model, const Loss& loss, const Source& source,
                         std::string_view labels_option) {
  require_targets(model, source, labels_option);
  if (!model.schema()) return arrays_for(model, loss, source);

  Labelled data = tables_for(model, loss, source);
  Remarks remarks;
  const std::vector<Index> rows = model.schema()->labelled_rows(data, &remarks);
  Matrix row_weights = weights_of(rows, weights(source.weights), data.table.rows());
  Dataset encoded = model.schema()->encode(std::move(data), rows, &remarks);
  notes.add(source.data, remarks);
  return {std::move(encoded.features), targets_for(loss, std::move(encoded.targets)),
          std::move(row_weights)};
}

Samples Reader::samples_for(const Model& model, const Loss& loss, const Source& source,
                            std::string_view labels_option) {
  require_targets(model, source, labels_option);
  if (!model.schema()) return arrays_for(model, loss, source);

  const Schema& schema = *model.schema();
  Labelled data = tables_for(model, loss, source);
  Remarks remarks;
  static_cast<void>(schema.encode(data, schema.labelled_rows(data, &remarks), &remarks));
  notes.add(source.data, remarks);
  return {std::move(data), schema};
}

std::map<std::string, std::string> byte_scale_note(const Array& features) {
  if (features.pixels) return {{scale_note, divided}};
  if (holds_bytes(features.values)) return {{scale_note, undivided}};
  return {};
}

Table as_table(FileContents contents, const std::string& path) {
  if (auto* table = std::get_if<Table>(&contents)) return std::move(*table);
  return Table(std::get<Array>(contents).values, path);
}

Matrix weights_of(std::span<const Index> rows, const Matrix& weights, Index table_rows) {
  if (weights.view().empty()) return {};
  if (weights.rows() != table_rows || weights.cols() != 1)
    refuse("there are {} rows, but {} x {} weights", table_rows, weights.rows(), weights.cols());
  Matrix chosen(std::ssize(rows), 1);
  std::ranges::transform(rows, chosen.data(), [&](Index row) { return weights(row, 0); });
  return chosen;
}

}  // namespace lamina::cli
