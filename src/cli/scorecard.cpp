#include "scorecard.h"

#include <algorithm>

namespace lamina::cli {

Scorecard::Scorecard(const Model& model, const Predictor& predictor, const DataView& data)
    : metrics_(predictor.evaluate(data)) {
  // The other scores need all the outputs at once, which could take more memory than training did.
  constexpr Index most_outputs = Index{1} << 28;
  if (data.rows() * model.outputs() > most_outputs) return;
  const Loss& loss = *model.loss();
  const Matrix outputs = predictor.outputs(data.features);
  if (!classifies(loss)) {
    mae_ = score_values(outputs, data.targets, data.weights).mae;
    return;
  }
  classes_ = score_classes(loss, outputs, data.targets, data.weights);
  const auto named = model.schema() ? model.schema()->classes() : std::span<const std::string>();
  for (std::size_t i = 0; i < classes_->confusion.size(); ++i)
    names_.push_back(i < named.size() ? named[i] : std::to_string(i));
}

Json Scorecard::json() const {
  const auto or_null = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  Json json = to_json(metrics_);
  if (mae_) json["mae"] = *mae_;
  if (!classes_) return json;
  json["log_loss"] = classes_->log_loss;
  json["auc"] = or_null(classes_->auc);
  json["f1"] = or_null(classes_->f1);
  if (names_.empty()) return json;
  json["classes"] = names_;
  json["confusion"] = classes_->confusion;
  return json;
}

std::string Scorecard::line() const {
  std::string text = describe(metrics_);
  if (mae_) text += fmt::format("  mae {:#.4g}", *mae_);
  if (!classes_) return text;
  const std::string log_loss = fmt::format("{:#.4g}", classes_->log_loss);
  if (log_loss != fmt::format("{:#.4g}", metrics_.loss)) text += "  log loss " + log_loss;
  if (classes_->auc) text += fmt::format("  auc {:.4f}", *classes_->auc);
  if (classes_->f1) text += fmt::format("  f1 {:.4f}", *classes_->f1);
  return text;
}

std::string Scorecard::confusion() const {
  constexpr std::size_t most_classes = 12;
  if (names_.empty() || names_.size() > most_classes) return {};
  const auto label = [](std::string name) {
    std::ranges::replace_if(name, [](unsigned char c) { return c < ' ' || c == 127; }, ' ');
    return name;
  };
  std::string text = fmt::format("{:<18}", "true \\ predicted");
  for (const std::string& name : names_) text += fmt::format(" {:>10.10}", label(name));
  for (std::size_t truth = 0; truth < names_.size(); ++truth) {
    text += fmt::format("\n{:<18.18}", label(names_[truth]));
    for (const double count : classes_->confusion[truth]) text += fmt::format(" {:>10.9g}", count);
  }
  return text + '\n';
}

}  // namespace lamina::cli
