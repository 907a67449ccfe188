#include "report/answers.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/sample.h"
#include "lamina/schema.h"

namespace lamina::report {
namespace {

Dataset checked_sample(const Model& model, const Loss& loss, const DataView& data) {
  constexpr Index most_rows = 20'000;
  constexpr Index most_values = Index{1} << 25;
  diagnostics::check_rows(model, loss, data, "the data");
  const Index affordable = most_values / std::max(model.inputs(), model.outputs());
  return diagnostics::sample_for(model, data, std::min(most_rows, affordable), 34);
}

}  // namespace

Answers::Answers(const Model& model, const DataView& data)
    : schema(model.schema()),
      loss(diagnostics::loss_of(model)),
      outputs(model.outputs()),
      rows(checked_sample(model, loss, data)),
      predictor(model, {.device = Device::cpu()}),
      predictions(predict(rows.features)) {}

Matrix Answers::predict(MatrixView features) const {
  return classifies(loss) ? predictor.classes(features) : predictor.outputs(features);
}

double Answers::offset(Index col) const {
  return schema != nullptr && !classifies(loss) ? schema->targets[col].mean : 0;
}

double Answers::actual(Index row, Index col) const {
  const double target = rows.targets(row, col);
  if (std::holds_alternative<BCEWithLogits>(loss)) return target > 0.5 ? 1 : 0;
  return target + offset(col);
}

double Answers::predicted(Index row, Index col) const {
  return predictions(row, col) + offset(col);
}

Index Answers::classes() const {
  if (std::holds_alternative<BCEWithLogits>(loss)) return 2;
  return classifies(loss) ? outputs : 0;
}

std::string Answers::class_name(Index label) const {
  return schema != nullptr && label < std::ssize(schema->classes()) ? schema->classes()[label]
                                                                    : std::to_string(label);
}

std::string Answers::target_name(Index col) const {
  if (schema != nullptr && std::ssize(schema->targets) == rows.targets.cols())
    return schema->targets[col].title();
  return rows.targets.cols() == 1 ? "target" : fmt::format("target {}", col);
}

bool Answers::has_plain_features() const {
  return schema == nullptr || std::ranges::all_of(schema->features, [](const Column& column) {
           return column.kind == Column::Kind::number;
         });
}

std::string Answers::feature_name(Index col) const {
  return schema != nullptr ? schema->features[col].title() : fmt::format("feature {}", col);
}

double Answers::feature_value(Index col, double input) const {
  if (schema == nullptr) return input;
  return input * schema->features[col].deviation + schema->features[col].mean;
}

}  // namespace lamina::report
