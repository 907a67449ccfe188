#include "answers.h"

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "common.h"
#include "csv_file.h"

namespace lamina::cli {
namespace {

/// A spreadsheet runs a cell that starts like a formula, so such text gets an apostrophe first.
std::string as_cell(std::string text) {
  const bool starts_formula = text.size() > 1 && text.find_first_of("=+-@\t\r") == 0;
  if (starts_formula && !is_number(text)) text.insert(0, 1, '\'');
  // Semicolons and tabs part cells for some who open the file.
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

/// What each output stands for.
std::vector<std::string> output_names(const Model& model) {
  const Schema* schema = model.schema();
  if (schema != nullptr && !schema->classes().empty()) {
    const std::span classes = schema->classes();
    return {classes.begin(), classes.end()};
  }
  std::vector<std::string> names;
  for (Index output = 0; output < model.outputs(); ++output) {
    const bool named = schema != nullptr && !schema->targets[output].name.empty();
    names.push_back(named ? schema->targets[output].name : std::to_string(output));
  }
  return names;
}

/// As many as a float32 has, beyond those that the mean takes up.
int digits_for(const Column& target) {
  const double offset = std::max(std::abs(target.mean) / target.deviation, 1.0);
  return static_cast<int>(std::min(8 + std::log10(offset), 17.0));
}

}  // namespace

Answers::Answers(const Model& model, const Predictor& predictor, MatrixView features,
                 bool probabilities) {
  const Schema* schema = model.schema();
  const std::vector<std::string> names = output_names(model);
  if (probabilities) {
    values_ = predictor.probabilities(features);
  } else if (model.loss() && classifies(*model.loss())) {
    values_ = predictor.classes(features);
    if (values_.cols() < std::ssize(names)) {
      for (const std::string& name : names) labels_.push_back(as_cell(name));
    }
  } else {
    values_ = predictor.outputs(features);
    if (schema != nullptr && schema->classes().empty()) amounts_ = schema->targets;
  }

  // One logit for two classes gives the probability of the second.
  const std::string stem = probabilities ? "probability" : "prediction";
  const bool numbered = values_.cols() > 1 || (probabilities && names.size() > 1);
  for (const std::string& name : std::span(names).last(values_.cols()))
    headings_.push_back(numbered ? as_cell(fmt::format("{}_{}", stem, name)) : stem);
}

void Answers::append(fmt::memory_buffer& text, Index row, Index col) const {
  const float value = values_(row, col);
  if (!labels_.empty() && !std::isnan(value)) {
    text.append(labels_[static_cast<Index>(value)]);
  } else if (!amounts_.empty() && amounts_[col].mean != 0) {
    fmt::format_to(fmt::appender(text), "{:.{}g}", value + amounts_[col].mean,
                   digits_for(amounts_[col]));
  } else {
    fmt::format_to(fmt::appender(text), FMT_COMPILE("{}"), value);
  }
}

void Answers::write(const std::string& path) const {
  write_csv(path, headings_, values_.rows(), std::bind_front(&Answers::append, this));
}

}  // namespace lamina::cli
